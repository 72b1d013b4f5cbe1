"""The Overrides table. It is small, and is read whole and uncached, so that a downgrade holds at once."""

from crcr.core.times import WEEK
from crcr.levels.overrides import MAINTAINER, Override
from crcr.storage.records import WorkRecords
from crcr.storage.tables import Key


class Overrides(WorkRecords[Override]):
    shape = Override
    kind = "override"
    bears_on_checks = True
    names_a_repo = True
    has_deadlines = True

    def key(self, repo: str, setter: str = MAINTAINER) -> Key:
        return Key("overrides", f"{setter}#{self._filed(repo)}")

    def key_of(self, record: Override) -> Key:
        return self.key(record.repo, record.setter)

    def _expires_at(self, record: Override) -> float:
        """It outlives its end, since the gate's deadline runs from the latest restore."""
        return record.until + 5 * WEEK

    def all(self) -> list[Override]:
        return list(self._all_live(self._table.query("overrides")))
