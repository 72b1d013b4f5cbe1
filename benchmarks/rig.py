"""`crcr serve` in a process of its own, against the sandbox in this one."""

import http.client
import json
import math
import random
import re
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from crcr_sandbox import Sandbox
from crcr_sandbox.wire import Reply
from tests.harness.processes import serving

CALL = 0.1
UNPACED = b"pace: {check_writes_per_minute: 0}"
_WORDS = re.findall(r"\w+", (Path(__file__).parent.parent / "docs/protocol.md").read_text())


def description(seed):
    """Brings a webhook to about 25 KB, the size of GitHub's own example."""
    return " ".join(random.Random(seed).choices(_WORDS, k=700))


def results(failed):
    tests = [
        {
            "name": f"test_op_{n}",
            "classname": "TestOps",
            "message": "Tensors differ",
            "stacktrace": description(n)[:800],
        }
        for n in range(failed)
    ]
    return {"test_results": {"passed": 1_200, "failed": failed, "skipped": 40}, "failed_tests_detail": tests}


class Rig:
    def __init__(self, sandbox, server):
        self.sandbox = sandbox
        self.server = server
        self.answer_seconds = []
        self._local = threading.local()
        sandbox.wire.send = self._send

    def get(self, path):
        return self._send("GET", path, {}, b"").json

    def peak_megabytes(self):
        status = Path(f"/proc/{self.server.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024

    def _send(self, method, path, headers, body):
        """On a connection that stays open, and with less work than `requests` does, since the cores are shared."""
        if not hasattr(self._local, "connection"):
            self._local.connection = http.client.HTTPConnection(urlsplit(self.server.url).netloc, timeout=60)
        began = time.perf_counter()
        self._local.connection.request(method, path, body, dict(headers))
        response = self._local.connection.getresponse()
        reply = Reply(response.status, response.read(), {})
        self.answer_seconds.append(time.perf_counter() - began)
        return reply


@contextmanager
def running(levels, *, call_seconds=CALL, policy=UNPACED):
    """`levels` is the allowlist."""
    sandbox = Sandbox("example/framework", threads=120)
    sandbox.publish_allowlist(json.dumps(levels).encode())
    if call_seconds:
        sandbox.api.intercept("", lambda _: time.sleep(call_seconds), times=math.inf)
    try:
        with (
            tempfile.TemporaryDirectory(prefix="crcr-bench-") as folder,
            serving(sandbox, Path(folder), {"POLICY_URL": sandbox.publish_policy(policy)}) as server,
        ):
            yield Rig(sandbox, server)
    finally:
        sandbox.close()


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit("the relay did not finish its work")
        time.sleep(0.002)


def repos(count):
    """Each in an organisation of its own."""
    return [f"org{number}/backend" for number in range(count)]
