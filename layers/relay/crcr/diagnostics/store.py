"""What GitHub last said of each repo's set-up."""

from crcr.core.times import DAY
from crcr.diagnostics.inspections import Inspection
from crcr.storage.records import OnePerRepo
from crcr.storage.tables import TableName


class Inspections(OnePerRepo[Inspection]):
    table = TableName.DISPATCHES
    shape = Inspection
    partition = "inspections"

    def _expires_at(self, record: Inspection) -> float:
        return record.at + 30 * DAY
