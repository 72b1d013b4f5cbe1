"""Counts what the relay asks of its tables and queues, in the units that AWS bills."""

import math
from collections import Counter

from crcr.results.model import Job
from crcr.storage import codec
from crcr.storage.tables import Index

KB = 1024


def _size(**attributes):
    """DynamoDB counts the names too. A number takes about 6 bytes."""
    given = {name: value for name, value in attributes.items() if value is not None}
    return sum(len(name) + (6 if isinstance(value, int) else len(value)) for name, value in given.items())


def keys_size(item):
    return _size(pk=item.key[0], sk=item.key[1], due_pk=item.due and item.due[0], due_sk=item.due and item.due[1])


def item_size(item):
    listing = {"listing_pk": item.listing[0], "listing_sk": item.listing[1]} if item.listing else {}
    return keys_size(item) + _size(version=item.version, body=item.body, expires_at=item.expires_at, **listing)


def _read_units(item):
    return math.ceil(item_size(item) / (4 * KB)) if item else 1


class MeteredTable:
    def __init__(self, table, counts):
        self._table, self._counts = table, counts

    def get(self, key):
        item = self._table.get(key)
        self._counts.update(table_requests=1, read_units=_read_units(item))
        return item

    def put(self, item):
        old = self._table.get(item.key)
        units = math.ceil(max(item_size(each) for each in (item, old) if each) / KB)
        # A write that fails its condition is billed too.
        self._counts.update(table_requests=1, write_units=units)
        self._table.put(item)
        if item.key.sort.startswith("job#"):
            self._counts.update(leases=codec.decode(item.body, Job).work.leased_until is not None)
        old_due, old_listing = (old.due, old.listing) if old else (None, None)
        # An index pays for the entry that goes and for the one that comes. `listing` copies the whole item.
        index_units = (bool(old_due) + bool(item.due)) * (old_due != item.due)
        index_units += units * len({old_listing, item.listing} - {None})
        stored = (item_size(item) + 100) * (1 + bool(item.listing)) - (
            (old and (item_size(old) + 100) * (1 + bool(old_listing))) or 0
        )
        self._counts.update(write_units=index_units, stored_bytes=stored)

    def add(self, key, amount, expires_at):
        self._counts.update(table_requests=1, write_units=1)
        return self._table.add(key, amount, expires_at)

    def query(self, partition, *, index=None, page_size=200, **options):
        items = list(self._table.query(partition, index=index, page_size=page_size, **options))
        for start in range(0, len(items) or 1, page_size):
            page = items[start : start + page_size]
            size = sum(map(keys_size if index is Index.DUE else item_size, page))
            self._counts.update(table_requests=1, read_units=max(1, math.ceil(size / (4 * KB))) * (0.5 if index else 1))
            yield from page


class MeteredQueue:
    def __init__(self, queue, counts):
        self._queue, self._counts = queue, counts

    def send(self, messages):
        self._counts.update(sends=math.ceil(len(messages) / 10), messages=len(messages))
        self._queue.send(messages)


def metered(back_end):
    """Puts the meters between a harness's embedded relay and its platform."""
    counts, table, get_many, queue = Counter(), back_end.table, back_end.get_many, back_end.queue

    def metered_get_many(addresses):
        found = get_many(addresses)
        counts.update(table_requests=1, read_units=sum(map(_read_units, found.values())))
        return found

    back_end.get_many = metered_get_many
    back_end.table = lambda name: MeteredTable(table(name), counts)
    back_end.queue = lambda name: MeteredQueue(queue(name), counts)
    back_end.measure = lambda *_: counts.update(metric_lines=1)
    back_end.restart()
    return counts
