"""In the Levels table: each repo's latest scorecard, and its case."""

from crcr.domain.evaluation.records import Evaluation, Scored
from crcr.domain.limits import RESULT_RETENTION
from crcr.ports.queues import QueueName
from crcr.ports.tables import Key
from crcr.stores.records import Records, WorkRecords


class Evaluations(WorkRecords[Evaluation]):
    shape = Evaluation
    kind = "evaluation"
    queue = QueueName.EVALUATE

    @staticmethod
    def key(repo: str) -> Key:
        return Key("evaluations", f"repo#{repo.lower()}")

    def key_of(self, record: Evaluation) -> Key:
        return self.key(record.repo)

    def by_repo(self) -> dict[str, Evaluation]:
        """Keyed by the name in lower case."""
        return {each.repo.lower(): each for each in self._all_live(self._table.query("evaluations"))}


class Scorecards(Records[Scored]):
    shape = Scored

    @staticmethod
    def key(repo: str) -> Key:
        return Key("scorecards", repo.lower())

    def key_of(self, record: Scored) -> Key:
        return self.key(record.card.repo)

    def _expires_at(self, record: Scored) -> float:
        return self._clock() + RESULT_RETENTION

    def by_repo(self) -> dict[str, Scored]:
        """Keyed by the name in lower case."""
        return {each.card.repo.lower(): each for each in self._all_live(self._table.query("scorecards"))}
