"""A repo's latest sign of life, so that a page can tell cheaply whether it has changed."""

from msgspec import Struct
from msgspec.structs import replace

from crcr.domain.jobs import Conclusion, Job


class Pulse(Struct, frozen=True, omit_defaults=True):
    repo: str
    beats: int = 0
    at: float = 0
    result_at: float | None = None
    conclusion: Conclusion | None = None

    def after(self, job: Job, now: float) -> "Pulse":
        pulse = replace(self, beats=self.beats + 1, at=now)
        if job.result is None or job.heard_at < (self.result_at or 0):
            return pulse
        return replace(pulse, result_at=job.heard_at, conclusion=job.result.conclusion)
