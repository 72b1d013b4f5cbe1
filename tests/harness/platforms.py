"""Fixtures that give a test each platform's tables and queues, without a relay."""

import time

import pytest
import time_machine
from moto import mock_aws

from crcr.aws.platform import AwsPlatform
from crcr.core.settings import Settings
from crcr.tasks.queues import QueueName
from crcr_cli.embedded.platform import EmbeddedPlatform
from crcr_cli.embedded.sqlite import Database
from tests.harness.aws import admin, atomic_moto
from tests.harness.provision import provision
from tests.harness.story import START


@pytest.fixture
def traveller():
    with time_machine.travel(START, tick=False) as traveller:
        yield traveller


@pytest.fixture(params=["embedded", "aws"])
def side(request, tmp_path, traveller, sandbox):
    """A platform, and a function that takes what is ready on its dispatch queue."""
    if request.param == "embedded":
        database = Database(tmp_path / "crcr.sqlite3")
        platform = EmbeddedPlatform(Settings({}), database, time.time)
        yield platform, lambda: list(_take_all(platform.queue(QueueName.DISPATCH)))
        database.close()
        return
    with atomic_moto(), mock_aws():
        stack = provision(admin, sandbox.settings())
        url = stack.values["DispatchQueue"]
        yield AwsPlatform(Settings(stack.environment("SweepFunction"))), lambda: list(_receive_all(url))


def _take_all(queue):
    while message := queue.take():
        queue.finish(message)
        yield message.body


def _receive_all(url):
    while messages := admin("sqs").receive_message(QueueUrl=url, MaxNumberOfMessages=10).get("Messages"):
        for message in messages:
            admin("sqs").delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])
            yield message["Body"]
