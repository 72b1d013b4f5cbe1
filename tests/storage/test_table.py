"""What the stores may rely on, held against SQLite and DynamoDB alike."""

import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from crcr.core.errors import Unavailable
from crcr.storage import codec
from crcr.storage.session import Storage
from crcr.storage.tables import MAX_BODY_BYTES, Address, Conflict, Index, Item, Key, TableName
from crcr.tasks.heartbeats import Heartbeat, Heartbeats

KEY = Key("partition", "sort")


@pytest.fixture
def table(side):
    return side[0].table(TableName.JOBS)


def sort_keys(items):
    return [item.key.sort for item in items]


def test_an_item_comes_back_whole_even_after_it_has_expired(table):
    item = Item(Key("長'; --", "%_"), 1, bytes(range(256)), 1, Key("due", "1"), Key("listed", "2"))
    assert table.get(item.key) is None

    table.put(item)
    assert table.get(item.key) == item


def test_a_put_must_follow_the_stored_version(table):
    for version, accepted in (2, False), (1, True), (1, False), (3, False), (2, True), (2, False):
        try:
            table.put(Item(KEY, version, b"x"))
        except Conflict:
            assert not accepted
        else:
            assert accepted
    assert table.get(KEY).version == 2


def test_of_racing_writers_one_wins_and_no_count_is_lost(table):
    def wins(number):
        try:
            table.put(Item(KEY, 1, b"%d" % number))
        except Conflict:
            return False
        return True

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(wins, range(16))) == 1
        assert sorted(pool.map(lambda _: table.add(Key("count", "n"), 1, 9), range(16))) == list(range(1, 17))
    assert [item.total for item in table.query("count")] == [16]


@pytest.mark.parametrize("page_size", [1, 2, 200])
def test_a_query_is_ordered_narrowed_and_paged(table, page_size):
    for sort in "b2", "a", "b_", "B", "b1", "é":
        table.put(Item(Key("wanted", sort), 1, b"x"))
    table.put(Item(Key("wanted too", "b3"), 1, b"x"))

    def query(**narrowing):
        return sort_keys(table.query("wanted", page_size=page_size, **narrowing))

    assert query() == ["B", "a", "b1", "b2", "b_", "é"]
    assert query(prefix="b") == ["b1", "b2", "b_"]
    assert query(above="b2") == ["b_", "é"]
    assert query(prefix="b_") == ["b_"]
    assert query(below="b2", descending=True) == ["b1", "a", "B"]


def test_indexes_are_sparse_and_the_due_one_holds_keys_only(table):
    for sort, place in ("x", "2"), ("y", "1"), ("z", "1"):
        table.put(Item(Key("p", sort), 1, b"body", None, Key("due", place), Key("listed", place)))
    table.put(Item(Key("p", "y"), 2, b"body"))

    for index, partition, body in (Index.DUE, "due", b""), (Index.LISTING, "listed", b"body"):
        items = list(table.query(partition, index=index, page_size=1))
        assert (sort_keys(items), items[0].body) == (["z", "x"], body)


def test_an_item_has_a_size_limit(table):
    table.put(Item(KEY, 1, b"x" * MAX_BODY_BYTES))
    with pytest.raises(Unavailable):
        table.put(Item(KEY, 2, b"x" * 410_000))


def test_data_of_a_newer_format_is_refused_and_left_alone(table):
    beats = Heartbeats(Storage(SimpleNamespace(table=lambda _: table), time.time))
    newer = Item(beats.key("sweep"), 1, bytes([codec.FORMAT_VERSION + 1]) + b"j{}")
    table.put(newer)

    with pytest.raises(Unavailable, match="upgrade"):
        beats.save(Heartbeat("sweep", 1))
    assert table.get(newer.key) == newer


def test_several_items_of_several_tables_are_read_at_once(side):
    platform, other = side[0], Key("partition", "other")
    items = {TableName.JOBS: Item(KEY, 1, b"job", 5), TableName.LEVELS: Item(KEY, 1, b"level", listing=other)}
    for name, item in items.items():
        platform.table(name).put(item)
    expected = {Address(name, KEY): item for name, item in items.items()} | {Address(TableName.JOBS, other): None}

    assert platform.get_many(list(expected)) == expected
