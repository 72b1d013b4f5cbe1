"""The platform on AWS. The template gives each function the names of just the resources that it may use."""

import json
import sys
import threading
import time
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import boto3
import botocore.session
from aws_lambda_powertools.utilities.parameters import GetParameterError, SecretsProvider
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from crcr.aws.dynamodb import DynamoDb
from crcr.aws.sqs import SqsQueue
from crcr.core.clock import is_ahead
from crcr.core.errors import Unavailable
from crcr.core.log import logger
from crcr.core.metrics import Measure
from crcr.core.settings import Settings
from crcr.storage.tables import Address, Item, Table, TableName
from crcr.tasks.queues import Queue, QueueName

if TYPE_CHECKING:
    from mypy_boto3_sqs import SQSClient

SECRET_CACHE_SECONDS = 60
MAX_SUBJECT = 99

# Short, because GitHub waits only 10 seconds for the webhook's answer.
_CLIENTS = Config(
    connect_timeout=1,
    read_timeout=2,
    retries={"mode": "standard", "total_max_attempts": 2},
    max_pool_connections=100,
)


class AwsPlatform:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # A boto3 session is not safe to make clients from in two threads at once.
        self._lock = threading.Lock()
        self._secrets_read_at: dict[str, float] = {}

    def table(self, name: TableName) -> Table:
        with self._lock:
            return self._dynamodb.table(self._name_of(name))

    def get_many(self, addresses: Sequence[Address]) -> dict[Address, Item | None]:
        tables = {self._name_of(table): table for table, _ in addresses}
        for table in tables.values():
            self.table(table)
        keys = {name: [each.key for each in addresses if each.table is table] for name, table in tables.items()}
        return {Address(tables[name], key): item for (name, key), item in self._dynamodb.get_many(keys).items()}

    def _name_of(self, table: TableName) -> str:
        return self._settings.required(f"{table.upper()}_TABLE", "a DynamoDB table's name")

    def queue(self, name: QueueName) -> Queue:
        with self._lock:
            return SqsQueue(self._sqs, self._settings.required(f"{name.upper()}_QUEUE_URL", "an SQS queue's URL"))

    def tell_operators(self, subject: str, text: str) -> None:
        topic = self._settings.required("OPERATORS_TOPIC_ARN", "the ARN of the operators' SNS topic")
        with self._lock:
            client = self._session.client("sns", config=_CLIENTS)
        try:
            client.publish(TopicArn=topic, Subject=subject[:MAX_SUBJECT], Message=text)
        except (BotoCoreError, ClientError) as error:
            logger.warning("SNS failed", error=str(error))
            raise Unavailable("could not publish to the operators' topic") from error

    def measure(self, measure: Measure, value: float) -> None:
        """A log line that CloudWatch reads. It is written at once, so that a timeout loses none."""
        from aws_lambda_powertools.metrics import EphemeralMetrics

        metrics = EphemeralMetrics(namespace="crcr", service=self._settings.required("STACK_NAME", "the stack's name"))
        metrics.add_metric(measure.value, measure.unit, value)
        # In one write, since other threads are logging.
        sys.stdout.write(json.dumps(metrics.serialize_metric_set(), separators=(",", ":")) + "\n")
        sys.stdout.flush()

    def secret(self, name: str, meaning: str) -> str:
        arn = self._settings.required(f"{name}_ARN", f"the ARN of the secret that holds {meaning}")
        try:
            with self._lock:
                # The cache goes by the clock, which may have gone back.
                has_stepped = is_ahead(self._secrets_read_at.get(arn), time.time())
                value = self._secrets.get(arn, max_age=SECRET_CACHE_SECONDS, force_fetch=has_stepped)
                self._secrets_read_at[arn] = time.time()
        except GetParameterError as error:
            logger.warning("Secrets Manager failed", setting=name, error=str(error))
            raise Unavailable(f"could not read {name} from Secrets Manager") from error
        text = (value.decode() if isinstance(value, bytes) else str(value)).strip()
        if not text:
            raise Unavailable(f"{name} is empty in Secrets Manager: it is {meaning}")
        return text

    @cached_property
    def _region(self) -> str:
        return self._settings.required("AWS_REGION", "the region, which Lambda sets")

    @cached_property
    def _botocore_session(self) -> botocore.session.Session:
        return botocore.session.get_session()

    @cached_property
    def _session(self) -> boto3.Session:
        return boto3.Session(botocore_session=self._botocore_session, region_name=self._region)

    @cached_property
    def _dynamodb(self) -> DynamoDb:
        return DynamoDb(self._botocore_session, self._region)

    @cached_property
    def _sqs(self) -> "SQSClient":
        return self._session.client("sqs", config=_CLIENTS)

    @cached_property
    def _secrets(self) -> SecretsProvider:
        return SecretsProvider(boto3_session=self._session, boto_config=_CLIENTS)
