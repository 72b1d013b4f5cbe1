"""The table seam on DynamoDB, through PynamoDB."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from botocore.exceptions import BotoCoreError, ClientError
from botocore.session import Session
from pynamodb.attributes import BinaryAttribute, NumberAttribute, UnicodeAttribute
from pynamodb.connection import Connection
from pynamodb.exceptions import PutError, PynamoDBException
from pynamodb.indexes import AllProjection, GlobalSecondaryIndex, KeysOnlyProjection
from pynamodb.models import Model

from crcr.core.errors import Unavailable
from crcr.core.log import logger
from crcr.storage.tables import Conflict, Index, Item, Key


class _Connection(Connection):
    """On the other clients' session, since a second would read botocore's list of endpoints again."""

    shared_session: Session

    @property
    def session(self) -> Session:
        return self.shared_session


class DynamoDb:
    """Opens tables on one connection, since each botocore client costs a cold start dearly."""

    def __init__(self, session: Session, region: str) -> None:
        self._connection = _Connection(
            region,
            connect_timeout_seconds=1,
            read_timeout_seconds=2,
            max_retry_attempts=2,
            max_pool_connections=100,
        )
        self._connection.shared_session = session
        self._lock = threading.Lock()
        self._models: dict[str, type[_Row]] = {}

    def table(self, name: str) -> "DynamoTable":
        if name in self._models:
            return DynamoTable(self._models[name])
        model = _model_for(name)
        table = model._get_connection()
        with self._lock:
            self._connection.add_meta_table(table.get_meta_table())
            # Made now, or each of the threads that first need it would make its own.
            _ = self._connection.client
        table.connection = self._connection
        self._models[name] = model
        return DynamoTable(model)

    def get_many(self, keys: Mapping[str, Sequence[Key]]) -> dict[tuple[str, Key], Item | None]:
        """By table. PynamoDB's `batch_get` takes one table alone."""
        wanted = {
            name: {"Keys": [{"pk": {"S": pk}, "sk": {"S": sk}} for pk, sk in each], "ConsistentRead": True}
            for name, each in keys.items()
        }
        with _as_unavailable():
            answer = self._connection.dispatch("BatchGetItem", {"RequestItems": wanted})
        unread = answer.get("UnprocessedKeys", {})
        found: dict[tuple[str, Key], Item | None] = {
            (name, key): None for name, each in keys.items() if name not in unread for key in each
        }
        for name, rows in answer["Responses"].items():
            found |= {(name, item.key): item for item in map(_item, map(self._models[name].from_raw_data, rows))}
        return found


class _Row(Model):
    pk = UnicodeAttribute(hash_key=True)
    sk = UnicodeAttribute(range_key=True)
    version = NumberAttribute(null=True)
    body = BinaryAttribute(null=True, legacy_encoding=False)
    total = NumberAttribute(null=True)
    expires_at = NumberAttribute(null=True)
    due_pk = UnicodeAttribute(null=True)
    due_sk = UnicodeAttribute(null=True)
    listing_pk = UnicodeAttribute(null=True)
    listing_sk = UnicodeAttribute(null=True)


def _model_for(name: str) -> type[_Row]:
    """PynamoDB binds a model and its indexes to one table name, so each table gets its own classes."""

    class DueIndex(GlobalSecondaryIndex[_Row]):
        class Meta:
            index_name = Index.DUE.value
            projection = KeysOnlyProjection()

        due_pk = UnicodeAttribute(hash_key=True)
        due_sk = UnicodeAttribute(range_key=True)

    class ListingIndex(GlobalSecondaryIndex[_Row]):
        class Meta:
            index_name = Index.LISTING.value
            projection = AllProjection()

        listing_pk = UnicodeAttribute(hash_key=True)
        listing_sk = UnicodeAttribute(range_key=True)

    class Row(_Row):
        class Meta:
            table_name = name

        due = DueIndex()
        listing = ListingIndex()

    return Row


class DynamoTable:
    def __init__(self, model: type[_Row]) -> None:
        self._model = model

    def get(self, key: Key) -> Item | None:
        with _as_unavailable():
            try:
                return _item(self._model.get(*key, consistent_read=True))
            except self._model.DoesNotExist:
                return None

    def put(self, item: Item) -> None:
        model = self._model
        row = model(*item.key, version=item.version, body=item.body, expires_at=item.expires_at)
        if item.due:
            row.due_pk, row.due_sk = item.due
        if item.listing:
            row.listing_pk, row.listing_sk = item.listing
        with _as_unavailable():
            try:
                row.save(model.pk.does_not_exist() if item.version == 1 else model.version == item.version - 1)
            except PutError as error:
                if error.cause_response_code == "ConditionalCheckFailedException":
                    raise Conflict from error
                raise

    def add(self, key: Key, amount: int, expires_at: int) -> int:
        row = self._model(*key)
        with _as_unavailable():
            row.update([self._model.total.add(amount), self._model.expires_at.set(expires_at)])
        return int(row.total)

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
        sort = {None: self._model.sk, Index.DUE: self._model.due_sk, Index.LISTING: self._model.listing_sk}[index]
        with _as_unavailable():
            rows = self._model.query(
                partition,
                sort.startswith(prefix) if prefix else sort < below if below else sort > above if above else None,
                index_name=index.value if index else None,
                consistent_read=index is None,
                scan_index_forward=not descending,
                page_size=page_size,
            )
            yield from map(_item, rows)


def _item(row: _Row) -> Item:
    return Item(
        Key(row.pk, row.sk),
        int(row.version or 0),
        row.body or b"",
        None if row.expires_at is None else int(row.expires_at),
        Key(row.due_pk, row.due_sk) if row.due_pk else None,
        Key(row.listing_pk, row.listing_sk) if row.listing_pk else None,
        int(row.total or 0),
    )


@contextmanager
def _as_unavailable() -> Iterator[None]:
    try:
        yield
    except (PynamoDBException, BotoCoreError, ClientError) as error:
        # AWS's own message names the account and the role, so callers get only its code.
        logger.warning("DynamoDB failed", error=str(error))
        code = getattr(error, "cause_response_code", None) or type(error).__name__
        raise Unavailable(f"the store is unavailable ({code})") from error
