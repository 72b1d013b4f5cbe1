"""A comment on a pull request. Each topic is raised there once."""

from crcr.domain.text import digest
from crcr.domain.work import Workable


class Comment(Workable, frozen=True, kw_only=True):
    pr_number: int
    topic: str
    text: str

    @property
    def mark(self) -> str:
        """By which it is found again after a lost answer."""
        return f"<!-- crcr {digest(self.topic)} -->"
