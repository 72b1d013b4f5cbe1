"""The status and conclusion that check runs, workflow runs and jobs share."""

from msgspec import Struct

from crcr.core.conclusion import Conclusion


class Progress(Struct, kw_only=True):
    status: str | None = None
    conclusion: str | None = None

    def outcome(self) -> Conclusion | None:
        if self.status != "completed":
            return None
        # GitHub has a few more ways to go wrong, such as `startup_failure` and `stale`.
        return Conclusion(self.conclusion) if self.conclusion in list(Conclusion) else Conclusion.FAILURE
