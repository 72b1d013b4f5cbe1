"""The table seam in dictionaries, which is several times as fast as SQLite. Its indexes get writes when told to."""

from collections import defaultdict

from crcr.storage.tables import Conflict, Index, Item


class MemoryTable:
    def __init__(self):
        self._partitions = defaultdict(dict)  # items by their sort keys
        self._indexes = {index: defaultdict(dict) for index in Index}  # by their sort keys there, then their own keys
        self._indexed = {}

    def get(self, key):
        return self._partitions[key.partition].get(key.sort)

    def put(self, item):
        stored = self.get(item.key)
        if item.version != (stored.version if stored else 0) + 1:
            raise Conflict
        self._partitions[item.key.partition][item.key.sort] = item

    def add(self, key, amount, expires_at):
        stored = self.get(key)
        total = (stored.total if stored else 0) + amount
        self._partitions[key.partition][key.sort] = Item(key, expires_at=expires_at, total=total)
        return total

    def purge_expired(self, before):
        """Returns their keys."""
        items = [item for partition in self._partitions.values() for item in partition.values()]
        keys = [item.key for item in items if item.expires_at is not None and item.expires_at < before]
        for key in keys:
            del self._partitions[key.partition][key.sort]
        return keys

    def update_indexes(self, item):
        before, self._indexed[item.key] = self._indexed.get(item.key), item
        for index, partitions in self._indexes.items():
            if before and (place := getattr(before, index)):
                del partitions[place.partition][place.sort, item.key]
            if place := getattr(item, index):
                entry = Item(item.key, due=place) if index is Index.DUE else item
                partitions[place.partition][place.sort, item.key] = entry

    def query(self, partition, *, index=None, prefix=None, below=None, above=None, descending=False, page_size=None):
        if index:
            entries = [(place[0], item) for place, item in sorted(self._indexes[index][partition].items())]
        else:
            entries = sorted(self._partitions[partition].items())
        return [
            item
            for sort, item in (reversed(entries) if descending else entries)
            if sort.startswith(prefix or "") and (not below or sort < below) and (not above or sort > above)
        ]
