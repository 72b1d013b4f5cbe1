"""A repo's latest sign of life, so that a page can tell cheaply whether it has changed."""

from msgspec import Struct
from msgspec.structs import replace

from crcr.domain.jobs import Conclusion, Job

# Keeps the record within one write unit. A pull request that drops out costs its open pages one rendering.
MOST_PULLS = 40


class Pulse(Struct, frozen=True, omit_defaults=True):
    repo: str
    beats: int = 0
    at: float = 0
    result_at: float | None = None
    conclusion: Conclusion | None = None
    pulls: dict[int, int] = {}  # the latest beat for each recent pull request

    def after(self, job: Job, now: float) -> "Pulse":
        pulls = self.pulls | {job.subject.pr_number or 0: self.beats + 1}
        recent = dict(sorted(pulls.items(), key=lambda pair: pair[1])[-MOST_PULLS:])
        pulse = replace(self, beats=self.beats + 1, at=now, pulls=recent)
        if job.result is None or job.heard_at < (self.result_at or 0):
            return pulse
        return replace(pulse, result_at=job.heard_at, conclusion=job.result.conclusion)
