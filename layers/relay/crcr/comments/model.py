"""A comment on a pull request. Each topic is raised there once."""

from crcr.core.text import digest
from crcr.tasks.model import TaskRecord


class Comment(TaskRecord, frozen=True, kw_only=True):
    pr_number: int
    topic: str
    text: str = ""
    oncalls_of: str | None = None  # a repo; the text is then made when its turn comes, from what is true by then
    dropped: bool = False  # there was nothing to say any more, so the topic is still open

    @property
    def mark(self) -> str:
        """By which it is found again after a lost answer."""
        return f"<!-- crcr {digest(self.topic)} -->"
