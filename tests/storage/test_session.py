import time
from types import SimpleNamespace

import pytest

from crcr.storage.counters import BATCH, LimitCounters
from crcr.storage.session import Storage
from crcr.storage.tables import Key
from crcr.tasks.heartbeats import Heartbeat, Heartbeats

KEY = Heartbeats.key("sweep")


@pytest.fixture
def processes(side):
    return [Storage(side[0], time.time) for _ in range(3)]


@pytest.mark.parametrize("then", [1, 2], ids=["as it was prefetched", "another value"])
def test_a_change_is_never_based_on_a_prefetched_item_that_is_out_of_date(processes, then):
    mine, theirs = map(Heartbeats, processes[:2])
    mine.save(Heartbeat("sweep", 1))
    with processes[0].session():
        processes[0].prefetch(lambda: [mine.address(KEY), mine.address(mine.key("other"))])
        theirs.save(Heartbeat("sweep", 3))
        assert mine.get(KEY).at == 1

        mine.save(Heartbeat("sweep", then))
        assert mine.get(KEY).at == theirs.get(KEY).at == then


def test_what_a_batch_leaves_out_is_read_by_itself(side):
    storage = Storage(SimpleNamespace(table=side[0].table, get_many=lambda _: {}), time.time)
    store = Heartbeats(storage)
    store.save(Heartbeat("sweep", 1))
    with storage.session():
        storage.prefetch(lambda: [store.address(KEY), store.address(store.key("other"))])
        assert store.get(KEY).at == 1


def test_processes_that_share_a_limit_never_refuse_early_and_are_at_most_a_batch_late(processes):
    counters = list(map(LimitCounters, processes))
    counts = [
        counters[number % 3].add(Key("rate", "count"), 1, limit=100, expires_at=time.time() + 60)
        for number in range(150)
    ]

    assert all(count <= number for number, count in enumerate(counts, 1))
    assert 100 <= sum(count <= 100 for count in counts) <= 100 + 3 * BATCH
