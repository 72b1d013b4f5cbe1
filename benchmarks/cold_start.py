"""From the start of a built function's process to its first answer, under the Lambda runtime client.

It needs `make stack` first. AWS is moto's server, whose answers count against the functions.
"""

import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.rig import description
from crcr_sandbox import Sandbox
from tests.built.lambda_runtime import BUILD, built_function, install_runtime
from tests.built.stack import BuiltStack

ROUNDS = 15
TARGETS = {"WebhookFunction": 2, "CallbackFunction": 2.5}
BASELINE = """
import botocore.session

client = botocore.session.get_session().create_client("dynamodb")


def handler(event, context):
    return {"statusCode": 200}
"""


class ColdStack(BuiltStack):
    """While `times` is set, each request meets a new process."""

    times = None

    def invoke(self, function, event):
        if self.times is None:
            return super().invoke(function, event)
        return self.invoke_cold(function, BUILD / function, event)

    def invoke_cold(self, name, code, event):
        variables = self.variables(name if name in TARGETS else "WebhookFunction")
        began = time.perf_counter()
        with built_function(code, variables, *self.runtime, self.folder / "cold.log") as invoke:
            answer = invoke(event)
            self.times.setdefault(name, []).append(time.perf_counter() - began)
        if answer["statusCode"] >= 300:
            raise SystemExit(f"{name} answered {answer}")
        return answer


def main():
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="crcr-bench-")))
        (folder / "baseline").mkdir()
        (folder / "baseline/app.py").write_text(BASELINE)
        sandbox = Sandbox("example/framework")
        cleanup.callback(sandbox.close)
        sandbox.publish_allowlist(b"L2: [acme/npu]")
        npu = sandbox.backend("acme/npu")
        stack = ColdStack(sandbox.settings(), install_runtime(folder / "runtime"), folder, cleanup)
        sandbox.wire.send = stack.request
        stack.sweep()
        pr = sandbox.upstream.open_pr(body=description(0))
        stack.work_until(lambda: npu.received)
        npu.start(pr, "warm-up")
        stack.times = {}
        for number in range(ROUNDS):
            stack.invoke_cold("baseline", folder / "baseline", {})
            sandbox.upstream.open_pr(body=description(number))
            npu.start(pr, f"job {number}")
    medians = {name: statistics.median(times) for name, times in stack.times.items()}
    print("| Function | Cold start | Ratio | Target |\n|---|---|---|---|")
    print(f"| Baseline | {medians['baseline'] * 1000:.0f} ms | | |")
    for name, target in TARGETS.items():
        print(f"| {name} | {medians[name] * 1000:.0f} ms | {medians[name] / medians['baseline']:.2f} | {target} |")
    if any(medians[name] > target * medians["baseline"] for name, target in TARGETS.items()):
        raise SystemExit("a target was missed")


if __name__ == "__main__":
    main()
