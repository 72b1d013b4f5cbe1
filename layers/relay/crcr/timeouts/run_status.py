"""GitHub's word on one attempt of a run, and which of the jobs that it lists a reported job is."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from crcr.core.conclusion import Conclusion
from crcr.providers.model import ListedJob
from crcr.results.model import Job


class RunStatus:
    def __init__(
        self, conclusion: Conclusion | None, listed: Sequence[ListedJob] = (), reported: Sequence[Job] = ()
    ) -> None:
        self.conclusion = conclusion  # None while it is running
        self._by_id = {each.id: each for each in listed}
        self._by_name = defaultdict(list)
        for each in listed:
            self._by_name[each.name].append(each)
        self._senders = Counter(map(_sender_of, reported))
        self._names = {job.name for job in reported}
        self._unreported = [each for each in listed if each.id not in self._senders and each.name not in self._names]
        self._failures = {each.conclusion for each in listed if each.conclusion and not each.conclusion.passes}

    def conclusion_of(self, job: Job) -> Conclusion | None:
        """Never that of a job that only sent the report."""
        sender = self._by_id.get(_sender_of(job))
        found = [*self._by_name[job.name], *([sender] if sender and sender.is_named_like(job.name) else [])]
        if found:
            # The legs of a matrix may report under one name, and the worse stands.
            found += (each for each in self._unreported if each.is_named_like(job.name))
            return _worst(each.conclusion or self.conclusion for each in found)
        if self.conclusion is None:
            return None
        if sender and self._senders[sender.id] == 1 and sender.name not in self._names:
            # It is the job under another name, or else it reports for one of those that sent nothing.
            return _worst(each.conclusion or self.conclusion for each in (sender, *self._unreported))
        # Under continue-on-error a run passes though a job has failed.
        return _worst(self._failures) if self._failures and self.conclusion.passes else self.conclusion


def _sender_of(job: Job) -> str:
    """Jobs that the first release stored have only the id that the report gave."""
    return job.provider_job_id or job.check_run_id or ""


def _worst(conclusions: Iterable[Conclusion | None]) -> Conclusion | None:
    """None while any is still running."""
    return min(conclusions, key=lambda conclusion: -1 if conclusion is None else conclusion.rank)
