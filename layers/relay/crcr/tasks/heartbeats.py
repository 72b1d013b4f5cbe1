"""When each schedule last ran to its end."""

from msgspec import Struct

from crcr.storage.records import Records
from crcr.storage.tables import Key, TableName


class Heartbeat(Struct, frozen=True):
    name: str
    at: float


class Heartbeats(Records[Heartbeat]):
    table = TableName.LEVELS
    shape = Heartbeat

    @staticmethod
    def key(name: str) -> Key:
        return Key("heartbeat", name)

    def key_of(self, record: Heartbeat) -> Key:
        return self.key(record.name)
