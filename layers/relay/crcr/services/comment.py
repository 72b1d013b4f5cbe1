"""Comments on pull requests: once for each topic, and slowly enough for GitHub."""

from dataclasses import dataclass

from msgspec.structs import replace

from crcr.domain.comments import Comment
from crcr.domain.errors import GitHubError
from crcr.domain.work import Work
from crcr.log import logger
from crcr.ports.github import Upstream
from crcr.services.nudges import Nudges
from crcr.services.worker import Done, GiveUp
from crcr.stores.access import Paces
from crcr.stores.levels import Configurations
from crcr.stores.pulls import Comments


@dataclass(frozen=True)
class Commenter:
    store: Comments
    paces: Paces
    configurations: Configurations
    upstream: Upstream
    nudges: Nudges

    def say_once(self, pr_number: int, topic: str, text: str, delivery_id: str) -> None:
        comment = Comment(delivery_id=delivery_id, pr_number=pr_number, topic=topic, text=text)
        if self.store.get(self.store.key_of(comment)) is None:
            per_minute = self.configurations.recent().policy.pace.comments_per_minute
            due = Work(due_at=self.paces.book("comments", per_minute, ahead=True))
            self.nudges.create(self.store, replace(comment, work=due))

    def __call__(self, comment: Comment) -> Done[Comment]:
        try:
            if not (comment.work.in_doubt and self.upstream.has_commented(comment.pr_number, comment.mark)):
                self.upstream.comment(comment.pr_number, f"{comment.text}\n\n{comment.mark}")
        except GitHubError as error:
            if error.is_final:
                raise GiveUp(str(error)) from error
            raise
        logger.info("Commented", pr_number=comment.pr_number, topic=comment.topic)
        return Done()
