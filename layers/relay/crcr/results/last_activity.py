"""A repo's latest sign of life, so that a page can tell cheaply whether it has changed."""

from msgspec import Struct, field
from msgspec.structs import replace

from crcr.config.allowlist import SUBSCRIPTION_OF_EVENT, Backend, Subscription
from crcr.config.policy import Policy
from crcr.core.clock import unless_ahead
from crcr.core.conclusion import Conclusion
from crcr.results.model import Job

# Keeps the record within one write unit. A pull request that drops out costs its open pages one rendering.
MOST_PULLS = 40


class LastActivity(Struct, frozen=True, omit_defaults=True):
    repo: str
    changes: int = field(default=0, name="beats")
    at: float = 0
    result_at: float | None = None
    conclusion: Conclusion | None = None
    pulls: dict[int, int] = {}  # the latest change for each recent pull request
    nightly_at: float | None = None

    def is_stale(self, backend: Backend, policy: Policy, now: float) -> bool:
        """Whether it has sent nightly reports, and has stopped."""
        longest = policy.of(backend.repo).stale_after or policy.stale_after
        return self.nightly_at is not None and backend.subscribes_to("nightly") and now > self.nightly_at + longest

    def after(self, job: Job, now: float) -> "LastActivity":
        pulls = self.pulls | {job.subject.pr_number or 0: self.changes + 1}
        recent = dict(sorted(pulls.items(), key=lambda pair: pair[1])[-MOST_PULLS:])
        activity = replace(self, changes=self.changes + 1, at=now, pulls=recent)
        if SUBSCRIPTION_OF_EVENT.get(job.subject.event_type) is Subscription.NIGHTLY:
            activity = replace(activity, nightly_at=max(job.reported_at, unless_ahead(self.nightly_at, now) or 0))
        if job.result is None or job.heard_at < (unless_ahead(self.result_at, now) or 0):
            return activity
        return replace(activity, result_at=job.heard_at, conclusion=job.result.conclusion)
