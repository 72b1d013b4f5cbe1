"""How a job, a run or a check ended, in GitHub's words."""

from enum import StrEnum


class Conclusion(StrEnum):
    """From worst to best."""

    FAILURE = "failure"
    TIMED_OUT = "timed_out"
    ACTION_REQUIRED = "action_required"
    CANCELLED = "cancelled"
    SUCCESS = "success"
    NEUTRAL = "neutral"
    SKIPPED = "skipped"

    @classmethod
    def for_unknown(cls) -> "Conclusion":
        """It neither passes a gate nor says that a test failed."""
        return cls.ACTION_REQUIRED

    @property
    def rank(self) -> int:
        return list(Conclusion).index(self)

    @property
    def passes(self) -> bool:
        return self.rank >= Conclusion.SUCCESS.rank
