"""What `sam build` made, end to end, with moto's server for AWS and the sandbox for GitHub."""

import re
import subprocess
from contextlib import ExitStack

from tests.built.lambda_runtime import BUILD, install_runtime
from tests.built.stack import BuiltStack
from tests.harness.template import ROOT, resources


def test_a_pull_request_goes_through_every_built_function(sandbox, tmp_path):
    runtime = install_runtime(tmp_path / "runtime")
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

    assert list(layer.glob("crcr/app/__pycache__/wiring.*.pyc"))
    assert not (layer / "crcr_cli").exists()
    assert sum(file.stat().st_size for file in layer.rglob("*")) < 200 * 1024 * 1024


def test_the_layer_is_built_for_the_functions_python_whichever_one_make_was_given():
    (runtime,) = {function["Runtime"] for function in resources("AWS::Lambda::Function").values()}
    command = ["make", "--dry-run", "-C", ROOT / "layers/relay", "PYTHON=python3.11"]

    assert set(re.findall(r"python3[.\d]*", subprocess.check_output(command, text=True))) == {runtime}
