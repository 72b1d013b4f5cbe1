"""The stack on moto. Its wiring comes from template.yaml, and each AWS call is held to the caller's role."""

import os
import re
import runpy
import threading
from contextlib import ExitStack
from functools import cache
from unittest import mock

import boto3
from aws_lambda_powertools.utilities.typing import LambdaContext
from boto3.dynamodb.types import TypeSerializer
from botocore import loaders, session
from botocore.exceptions import ClientError
from moto import mock_aws
from moto.core.botocore_stubber import BotocoreStubber

from tests.harness import template
from tests.harness.driver import StackDriver
from tests.harness.provision import provision
from tests.harness.template import ACCOUNT, REGION, ROOT, resources

SERVICES = {"dynamodb": "store", "sqs": "queue", "secretsmanager": "secrets", "sns": "topic"}


class _Loader(loaders.Loader):
    """boto3 appends to the search path for each session that it makes."""

    search_paths = property(lambda self: list(self._search_paths))


_loader = _Loader()
_moto_lock = threading.RLock()
_handle = BotocoreStubber.process_request


def _handle_atomically(*args):
    """Without this, two conditional writes can both win."""
    with _moto_lock:
        return _handle(*args)


def atomic_moto():
    return mock.patch.object(BotocoreStubber, "process_request", _handle_atomically)


@cache
def admin(service):
    """A client for the test itself, which no role limits."""
    return boto3.Session(botocore_session=session.Session(), region_name=REGION).client(service)


class AwsRelay(StackDriver):
    def __init__(self, settings, _folder):
        self.broken = set()
        self.denied = []
        self.calls = []
        self.told = []
        self._running = []
        self._handlers = {}
        self._patches = ExitStack()
        self._patches.enter_context(atomic_moto())
        self._patches.enter_context(mock_aws(config={"core": {"reset_boto3_session": False}}))
        super().__init__(provision(admin, settings), admin)
        # The functions share one session, which checks their calls and has read each service's description already.
        shared = session.Session()
        shared.register_component("data_loader", _loader)
        shared.register("before-parameter-build", self._check_call)
        self._patches.enter_context(mock.patch("botocore.session.get_session", return_value=shared))

    def close(self):
        self._patches.close()
        assert not self.denied, "a function's role does not allow these calls"

    def restart(self):
        self._handlers.clear()

    def take_in(self, rows):
        """SQLite's columns are DynamoDB's attributes."""
        for table, row in rows:
            item = {name: TypeSerializer().serialize(value) for name, value in row.items() if value is not None}
            admin("dynamodb").put_item(TableName=f"{table.capitalize()}Table", Item=item)

    def start_counter(self, table, key, total):
        self.take_in([(table, {"pk": key.partition, "sk": key.sort, "total": total})])
        self.restart()

    def set_secret(self, name, value):
        resource = {"GITHUB_APP_SECRET": "WebhookSecret", "GITHUB_APP_PRIVATE_KEY": "PrivateKeySecret"}[name]
        admin("secretsmanager").put_secret_value(SecretId=self.stack.values[resource], SecretString=value)

    def invoke(self, function, event):
        if function not in self._handlers:
            folder = ROOT / template.source()["Resources"][function]["Properties"]["CodeUri"]
            module, name = resources("AWS::Lambda::Function")[function]["Handler"].split(".")
            with mock.patch.dict(os.environ, self.stack.environment(function), clear=True):
                self._handlers[function] = runpy.run_path(str(folder / f"{module}.py"))[name]
        self._running.append(function)
        try:
            return self._handlers[function](event, LambdaContext())
        finally:
            self._running.pop()

    def due_times(self):
        return [
            float(item["due_sk"]["S"])
            for table in resources("AWS::DynamoDB::Table")
            for item in admin("dynamodb").scan(TableName=table, IndexName="due")["Items"]
            if not item["due_pk"]["S"].endswith("given-up")
        ]

    def _check_call(self, params, model, **_):
        for table, wanted in params.get("RequestItems", {}).items():
            for key in wanted["Keys"]:
                self._check_call({"TableName": table, "Key": key}, model)
        if "RequestItems" in params:
            return
        service = model.service_model.service_name
        action = f"{service}:{model.name.replace('SendMessageBatch', 'SendMessage')}"
        call = action, _resource(service, params)
        self.calls.append((self._running[-1], *call))
        partition = _partition(params)
        narrowings = ("", f"#{partition}", f"#{str(partition).partition('#')[0]}#*")
        if not {(action, call[1] + narrowing) for narrowing in narrowings} & self.grants[self._running[-1]]:
            self.denied.append(self.calls[-1])
            raise ClientError({"Error": {"Code": "AccessDeniedException", "Message": str(call)}}, model.name)
        is_throttled = model.name == "PutItem" and str(partition).partition("#")[0] in self.broken
        if SERVICES[service] in self.broken or is_throttled:
            raise ClientError({"Error": {"Code": "InternalServerError", "Message": "planned outage"}}, model.name)
        if service == "sns":
            self.told.append((params["Subject"], params["Message"]))


def _partition(params):
    if condition := params.get("KeyConditionExpression"):
        return params["ExpressionAttributeValues"][re.search(r"= (:\w+)", condition)[1]]["S"]
    return (params.get("Item") or params.get("Key") or {}).get("pk", {}).get("S")


def _resource(service, params):
    if service == "dynamodb":
        table = f"arn:aws:dynamodb:{REGION}:{ACCOUNT}:table/{params['TableName']}"
        return f"{table}/index/{params['IndexName']}" if "IndexName" in params else table
    if service == "sqs":
        return f"arn:aws:sqs:{REGION}:{ACCOUNT}:{params['QueueUrl'].rpartition('/')[2]}"
    return params["TopicArn" if service == "sns" else "SecretId"]
