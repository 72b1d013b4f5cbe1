"""Each repo's latest scorecard, and its proposal."""

from collections.abc import Callable

from msgspec.structs import replace

from crcr.core.limits import RESULT_RETENTION
from crcr.evaluator.model import Evaluation, Scored
from crcr.storage.records import OnePerRepo
from crcr.storage.tables import TableName
from crcr.tasks.queues import QueueName
from crcr.tasks.store import TaskStore


class Evaluations(OnePerRepo[Evaluation], TaskStore[Evaluation]):
    table = TableName.LEVELS
    shape = Evaluation
    partition = "evaluations"
    prefix = "repo#"
    kind = "evaluation"
    queue = QueueName.EVALUATE
    has_deadlines = True


class Scorecards(OnePerRepo[Scored]):
    table = TableName.LEVELS
    shape = Scored
    partition = "scorecards"

    def last_of(self, repo: str) -> Scored | None:
        """Even if it has expired, so that a clock that is far ahead does not write over its trend."""
        item = self._table.get(self.key(repo))
        return self._live(item and replace(item, expires_at=None))

    def _repo_of(self, record: Scored) -> str:
        return record.card.repo

    def _renamed(self, record: Scored, rename: Callable[[str], str]) -> Scored:
        repo = rename(record.card.repo)
        return replace(record, card=replace(record.card, repo=repo), background=replace(record.background, repo=repo))

    def _expires_at(self, record: Scored) -> float:
        return self._clock() + RESULT_RETENTION
