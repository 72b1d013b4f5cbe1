import json
import signal
import sys

import pytest

from tests.harness.processes import crcr
from tests.harness.template import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")

BODIES = {
    "a number of 4 MB": "400 the body is not valid JSON",
    "a byte too many": "413 the body has 5,242,881 bytes, and the limit is 5 MB",
    "101 deep": "400 the body is nested too deeply: the limit is 100",
    "2 million deep": "400 the body is nested too deeply: the limit is 100",
}
WITHIN = "5 MB of tiny objects", "5 MB of escapes", "5 MB of long numbers", "100 deep"
FILES = {
    "2,000 entries": "read",
    "2,001 entries": "limit of 2,000",
    "1 MB of comment": "read",
    "a byte too many": "limit of 1 MB",
    "1 MB of brackets": "limit of 20 levels",
    "1 MB of items": "expected",
    "1 MB on one line": "line 2",
    "a billion laughs": "limit of 4 MB",
}
EXPECTED = {
    **{f"{door}: {name}": said for door in ("webhook", "callback", "api") for name, said in BODIES.items()},
    **{f"{door}: {name}": said for door, said in (("webhook", "202"), ("callback", "200")) for name in WITHIN},
    **{f"api: {name}": "400 Object contains unknown field `more`" for name in WITHIN},
    **{f"callback: {name}": "200" for name in ("300,000 failed tests", "a name of 4 MB", "a verdict of 4 MB")},
    "callback: 2,000 late reports": "200",
    "callback: 2,001 late reports": "400 reports has 2,001 entries, and the limit is 2,000",
    **{f"webhook: paths of {length} characters": "202" for length in ("300", "4,000")},
    **{f"{file}: {name}": said for file in ("allowlist", "policy", "pipelines") for name, said in FILES.items()},
}


def python(*arguments):
    return crcr(*arguments, command=[sys.executable], settings={"MALLOC_ARENA_MAX": "1"}, cwd=ROOT)


@pytest.mark.slow
def test_each_limit_holds_and_is_named_under_a_cap_on_memory_and_cpu_time():
    finished = python("-m", "tests.limits.worst_cases")
    outcomes = dict(map(json.loads, finished.stdout.splitlines()))

    assert finished.returncode == 0, (list(outcomes)[-1:], finished.stderr[-2_000:])
    assert outcomes.keys() == EXPECTED.keys()
    assert {name: outcome for name, outcome in outcomes.items() if EXPECTED[name] not in outcome} == {}


@pytest.mark.parametrize(("hog", "end"), [("bytes(10**9)", 1), ("sum(range(10**12))", -signal.SIGXCPU)])
def test_the_caps_bite(hog, end):
    assert python("-c", f"from tests.limits.caps import capped\nwith capped(cpu_seconds=0): {hog}").returncode == end
