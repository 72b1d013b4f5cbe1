"""The worst input on each side of each limit. It runs in a process of its own, and prints what became of each."""

import json
import logging
import tempfile
from pathlib import Path

from crcr.config.allowlist_reader import read_allowlist
from crcr.config.pipelines_reader import read_pipelines
from crcr.config.policy_reader import read_policy
from crcr.core.errors import ConfigError
from crcr.core.log import logger
from crcr_sandbox.upstream import Delivery
from tests.harness.story import UPSTREAM, running_relay
from tests.limits.caps import capped

MB = 1024 * 1024


def padded(body, filler, size=5 * MB):
    """The body, with one more field that brings it to exactly that size."""
    start = json.dumps(body).encode()[:-1] + b', "more": ['
    text = start + filler * ((size - len(start) - 3) // len(filler))
    return text.ljust(size - 3) + b"0]}"


def nested(body, depth):
    return json.dumps(body).encode()[:-1] + b', "more": ' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"


def bodies(body):
    yield "5 MB of tiny objects", padded(body, b"{},")
    yield "5 MB of escapes", padded(body, b'"\\\\\\"",')
    yield "5 MB of long numbers", padded(body, b"9" * 4_000 + b",")
    yield "a number of 4 MB", padded(body, b"9" * 4 * MB + b",")
    yield "a byte too many", padded(body, b"0,", 5 * MB + 1)
    yield "100 deep", nested(body, 100)
    yield "101 deep", nested(body, 101)
    yield "2 million deep", nested(body, 2_000_000)


def requests(relay):
    npu = relay.backend("acme/npu", level="L4")
    pr = relay.open_pr()
    run = npu.run(pr)
    push = {"ref": "refs/heads/main", "after": "a" * 40, "repository": {"full_name": UPSTREAM}}
    headers = {"Authorization": f"Bearer {relay.maintainer}"}
    for name, body in bodies(push):
        yield f"webhook: {name}", lambda body=body: relay.upstream.deliver(Delivery("push", body))
    for name, body in bodies(run.report()):
        yield f"callback: {name}", lambda body=body: run.send(body)
    for name, body in bodies({"reason": "outage"}):
        yield f"api: {name}", lambda body=body: relay.request("PUT", "/api/v1/override", headers, body)
    tests = [{"name": "x"}] * 300_000
    yield "callback: 300,000 failed tests", lambda: run.finish("many", "failure", failed_tests_detail=tests)
    yield "callback: a name of 4 MB", lambda: run.finish("`" * 4 * MB, "failure")
    verdict = {"category": "infra", "evidence": [[["x" * 500] * 20] * 20] * 20}
    yield "callback: a verdict of 4 MB", lambda: run.finish("triaged", "failure", triage_verdict=verdict)
    for count in 2_000, 2_001:
        late = {"delivery_id": pr.opened.id, "workflow_name": "CI", "triage_verdict": {"category": "infra"}}
        body = {"event_type": "late-report", "reports": [late | {"job_name": str(n)} for n in range(count)]}
        yield f"callback: {count:,} late reports", lambda body=body: run.send(body)
    relay.publish_policy(repos={npu.name: {"filters": {"paths": ["**/a/**/a/**/*.cpp"]}}})
    for length in 300, 4_000:
        files = ["a/" * (length // 2)] * 20
        yield f"webhook: paths of {length:,} characters", lambda files=files: relay.open_pr(files=files).opened.reply


def files():
    bomb = "".join(f"k{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(15))
    entries = {
        read_allowlist: ("L2:\n", "  - org/repo{}\n"),
        read_policy: ("repos:\n", "  org/repo{}: {{timeout: 1h}}\n"),
        read_pipelines: ("buildkite:\n", "  org/pipeline{}: org/repo\n"),
    }
    for read, (start, entry) in entries.items():
        texts = {
            **{f"{count:,} entries": start + "".join(map(entry.format, range(count))) for count in (2_000, 2_001)},
            "1 MB of comment": "#" * MB,
            "a byte too many": "#" * (MB + 1),
            "1 MB of brackets": "[" * MB,
            "1 MB of items": "- a\n" * (MB // 4),
            "1 MB on one line": start + "  - " + "@a," * (MB // 3 - 20),
            "a billion laughs": f"k0: &a0 [lol]\n{bomb}",
        }
        for name, text in texts.items():
            yield f"{read.__name__.removeprefix('read_')}: {name}", lambda read=read, text=text: read(text.encode())


def main():
    logger.registered_handler.setLevel(logging.CRITICAL)
    with tempfile.TemporaryDirectory() as folder, running_relay("embedded", Path(folder)) as relay:
        for name, send in requests(relay):
            with capped():
                reply = send()
            print(json.dumps([name, f"{reply.status} {reply.json.get('detail', '')}"]), flush=True)
    for name, read in files():
        with capped():
            try:
                outcome = read() and "read"
            except ConfigError as error:
                outcome = str(error)
        print(json.dumps([name, outcome]), flush=True)


if __name__ == "__main__":
    main()
