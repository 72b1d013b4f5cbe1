"""The table seam on SQLite, with DynamoDB's limits, so that it hides no bug."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from crcr.core.errors import Unavailable
from crcr.storage.tables import MAX_BODY_BYTES, Address, Conflict, Index, Item, Key, TableName

# Of the tables' layout, kept in `PRAGMA user_version`. Each item's body has a version of its own.
FORMAT_VERSION = 1
MAX_PARTITION_KEY_BYTES = 2048
MAX_SORT_KEY_BYTES = 1024

_SCHEMA = """
CREATE TABLE IF NOT EXISTS {table} (
    pk TEXT NOT NULL, sk TEXT NOT NULL, version INTEGER, total INTEGER, expires_at INTEGER,
    due_pk TEXT, due_sk TEXT, listing_pk TEXT, listing_sk TEXT, body BLOB,
    PRIMARY KEY (pk, sk)
);
CREATE INDEX IF NOT EXISTS {table}_due ON {table} (due_pk, due_sk, pk, sk) WHERE due_pk IS NOT NULL;
CREATE INDEX IF NOT EXISTS {table}_listing ON {table} (listing_pk, listing_sk, pk, sk) WHERE listing_pk IS NOT NULL;
CREATE INDEX IF NOT EXISTS {table}_expiry ON {table} (expires_at) WHERE expires_at IS NOT NULL;
"""
_COLUMNS = "pk, sk, version, body, expires_at, due_pk, due_sk, listing_pk, listing_sk"
_WHOLE = f"{_COLUMNS}, total"
_KEYS_ONLY = "pk, sk, NULL, NULL, NULL, due_pk, due_sk, NULL, NULL, NULL"
_PURGE_BATCH = 1_000
_DISK_FAULTS = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY")


def check_format(connection: sqlite3.Connection, path: Path) -> None:
    """A new file says 0."""
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > FORMAT_VERSION:
        raise Unavailable(
            f"{path} has format {version}, and this version of crcr reads up to {FORMAT_VERSION}: upgrade crcr"
        )


class Database:
    def __init__(self, path: Path) -> None:
        self._lock = threading.Lock()
        self.disk_fault: str | None = None  # SQLite's words for it, until something is written again
        self.disk_faults_seen = 0
        try:
            with ExitStack() as on_failure:
                self._connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
                on_failure.callback(self._connection.close)
                check_format(self._connection, path)
                # FULL, because an acknowledged write must survive a power cut.
                self._connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")
                tables = "".join(_SCHEMA.format(table=name) for name in TableName)
                self._connection.executescript(f"BEGIN; {tables} PRAGMA user_version = {FORMAT_VERSION}; END;")
                on_failure.pop_all()
        except sqlite3.Error as error:
            raise Unavailable(f"cannot open {path}: {error}") from error

    def table(self, name: TableName) -> "SqliteTable":
        return SqliteTable(self, name)

    def get_many(self, addresses: Sequence[Address]) -> dict[Address, Item | None]:
        return {address: self.table(address.table).get(address.key) for address in addresses}

    def execute(self, sql: str, values: Sequence[object]) -> list[Any]:
        with self._lock:
            try:
                changes_before = self._connection.total_changes
                rows = self._connection.execute(sql, values).fetchall()
            except sqlite3.Error as error:
                if getattr(error, "sqlite_errorname", "").startswith(_DISK_FAULTS):
                    self.disk_fault = str(error)
                    self.disk_faults_seen += 1
                raise Unavailable(f"the store is unavailable ({error})") from error
            # A statement that changes no row succeeds on a full disk too.
            if self._connection.total_changes != changes_before:
                self.disk_fault = None
            return rows

    def purge_expired(self, before: float) -> None:
        """A bounded number at a time, so that requests never wait long."""
        for name in TableName:
            expired = f"SELECT rowid FROM {name} WHERE expires_at < ? LIMIT {_PURGE_BATCH}"
            self.execute(f"DELETE FROM {name} WHERE rowid IN ({expired})", [before])

    def close(self) -> None:
        with self._lock:
            self._connection.close()


class SqliteTable:
    def __init__(self, database: Database, name: TableName) -> None:
        self._execute = database.execute
        self._name = name

    def get(self, key: Key) -> Item | None:
        rows = self._execute(f"SELECT {_WHOLE} FROM {self._name} WHERE pk = ? AND sk = ?", key)
        return _item(rows[0]) if rows else None

    def put(self, item: Item) -> None:
        _check_limits(item)
        values = [*item.key, item.version, item.body, item.expires_at]
        values += [*(item.due or (None, None)), *(item.listing or (None, None))]
        row = "(?, ?, ?, ?, ?, ?, ?, ?, ?)"
        if item.version == 1:
            sql = f"INSERT INTO {self._name} ({_COLUMNS}) VALUES {row} ON CONFLICT DO NOTHING"
        else:
            sql = f"UPDATE {self._name} SET ({_COLUMNS}) = {row} WHERE pk = ? AND sk = ? AND version = ?"
            values += [*item.key, item.version - 1]
        if not self._execute(f"{sql} RETURNING 1", values):
            raise Conflict

    def add(self, key: Key, amount: int, expires_at: int) -> int:
        rows = self._execute(
            f"INSERT INTO {self._name} (pk, sk, total, expires_at) VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE "
            "SET total = total + excluded.total, expires_at = excluded.expires_at RETURNING total",
            [*key, amount, expires_at],
        )
        return int(rows[0][0])

    def query(
        self,
        partition: str,
        *,
        index: Index | None = None,
        prefix: str | None = None,
        below: str | None = None,
        above: str | None = None,
        descending: bool = False,
        page_size: int = 200,
    ) -> Iterator[Item]:
        pk, sk = (f"{index}_pk", f"{index}_sk") if index else ("pk", "sk")
        order = [sk, "pk", "sk"] if index else [sk]
        low, high = (
            (prefix, prefix + "\U0010ffff") if prefix else (f"{above}\0" if above else "", below or "\U0010ffff")
        )
        columns = _KEYS_ONLY if index is Index.DUE else _WHOLE
        select = f"SELECT {columns}, {', '.join(order)} FROM {self._name} WHERE {pk} = ? AND {sk} >= ? AND {sk} < ?"
        after_last = f"AND ({', '.join(order)}) {'<' if descending else '>'} ({', '.join('?' * len(order))})"
        page = f"ORDER BY {', '.join(f'{name} DESC' if descending else name for name in order)} LIMIT {page_size}"
        last: Sequence[str] = ()
        while True:
            rows = self._execute(f"{select} {after_last if last else ''} {page}", [partition, low, high, *last])
            yield from map(_item, rows)
            if len(rows) < page_size:
                return
            last = rows[-1][-len(order) :]


def _check_limits(item: Item) -> None:
    if len(item.body) > MAX_BODY_BYTES:
        raise Unavailable("the store refused an item above its size limit")
    for key in filter(None, (item.key, item.due, item.listing)):
        if len(key.partition.encode()) > MAX_PARTITION_KEY_BYTES or len(key.sort.encode()) > MAX_SORT_KEY_BYTES:
            raise Unavailable("the store refused a key above its size limit")


def _item(row: Sequence[Any]) -> Item:
    pk, sk, version, body, expires_at, due_pk, due_sk, listing_pk, listing_sk, total = row[:10]
    due, listing = Key(due_pk, due_sk) if due_pk else None, Key(listing_pk, listing_sk) if listing_pk else None
    return Item(Key(pk, sk), version or 0, body or b"", expires_at, due, listing, total or 0)
