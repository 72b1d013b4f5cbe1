"""What `sam build` made, end to end, with moto's server for AWS and the sandbox for GitHub."""

import subprocess
from contextlib import ExitStack
from functools import cache

import boto3
import pytest
from moto.server import DomainDispatcherApplication, create_backend_app

from crcr_cli.http_server import HttpServer
from tests.built.lambda_runtime import BUILD, built_function
from tests.harness.driver import StackDriver
from tests.harness.processes import eventually
from tests.harness.provision import provision
from tests.harness.template import resources

RUNTIME_CLIENT = "awslambdaric==4.2.3"


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    """The functions' Python, and a folder that holds the runtime client alone."""
    (name,) = {function["Runtime"] for function in resources("AWS::Lambda::Function").values()}
    python = subprocess.check_output([name, "-c", "import sys; print(sys.executable)"], text=True).strip()
    folder = tmp_path_factory.mktemp("runtime")
    subprocess.run(["uv", "pip", "install", "-q", "--python", python, "--target", folder, RUNTIME_CLIENT], check=True)
    return python, folder


class BuiltStack(StackDriver):
    def __init__(self, settings, runtime, folder, cleanup):
        moto = HttpServer("127.0.0.1", 0)
        # On one thread, since moto's conditional writes are not atomic.
        moto.start(DomainDispatcherApplication(create_backend_app), threads=1)
        cleanup.callback(moto.stop, grace=1)
        endpoint = moto.url
        client = cache(lambda service: boto3.client(service, endpoint_url=endpoint))
        super().__init__(provision(client, settings), client)
        self.invoked = set()
        self._functions = {
            name: cleanup.enter_context(
                built_function(
                    name, self.stack.environment(name) | {"AWS_ENDPOINT_URL": endpoint}, *runtime, folder / name
                )
            )
            for name in resources("AWS::Lambda::Function")
        }

    def invoke(self, function, event):
        self.invoked.add(function)
        return self._functions[function](event)

    def work_until(self, condition):
        eventually(lambda: not self.work() and condition())


def test_a_pull_request_goes_through_every_built_function(sandbox, runtime, tmp_path):
    sandbox.publish_allowlist(b"L4: [acme/npu]")
    policy = sandbox.publish_policy(b"notices: {timezone: America/Los_Angeles}")
    npu = sandbox.backend("acme/npu")
    with ExitStack() as cleanup:
        stack = BuiltStack(sandbox.settings() | {"POLICY_URL": policy}, runtime, tmp_path, cleanup)
        sandbox.wire.send = stack.request
        stack.sweep()
        pr = sandbox.upstream.open_pr()
        assert pr.opened.reply.status == 202
        stack.work_until(lambda: npu.received)
        assert npu.finish(pr, conclusion="failure").status == 200
        stack.work_until(lambda: "crcr/acme/npu/CI/test" in pr.checks)

        assert pr.checks["crcr/acme/npu/CI/test"].conclusion == "failure"
        headers = {"Authorization": f"Bearer {sandbox.sign_in('mia', 'maintain')}"}
        assert stack.request("PUT", "/api/v1/override", headers, b'{"reason": "outage"}').status == 200
        stack.work_until(lambda: pr.gate.conclusion == "success")
        stack.evaluate()
        stack.work_until(lambda: stack.request("GET", "/api/v1/repos/acme/npu/scorecard", {}, b"").status == 200)
        assert stack.request("GET", "/health", {}, b"").status == 200
        assert len(stack.request("GET", "/api/v1/repos/acme/npu/jobs", {}, b"").json["jobs"]) == 1
        assert b"CI / test: Failed" in stack.request("GET", "/crcr/acme/npu", {}, b"").body
        assert (stack.invoked, stack.failed_messages) == (set(resources("AWS::Lambda::Function")), 0)
    assert pr.opened.id in (tmp_path / "ReportFunction").read_text()


def test_the_layer_has_bytecode_and_neither_the_sandbox_nor_the_command():
    layer = BUILD / "RelayLayer/python"

    assert list(layer.glob("crcr/wiring/__pycache__/parts.*.pyc"))
    assert not (layer / "crcr_cli").exists()
    assert sum(file.stat().st_size for file in layer.rglob("*")) < 200 * 1024 * 1024
