"""`crcr serve` in a process whose clock the test sets."""

import sqlite3
import sys
import time
from contextlib import closing

import pytest

from crcr.core.times import DAY, iso
from crcr.storage.tables import TableName
from tests.harness.processes import eventually, serving
from tests.harness.story import state

pytestmark = pytest.mark.slow

YEAR = 365 * DAY
WITH_OFFSET = """
import pathlib, runpy, sys, time
real, offset = time.time, pathlib.Path(sys.argv.pop(1))
time.time = lambda: real() + float(offset.read_text())
runpy.run_module("crcr_cli", run_name="__main__")
"""


class Machine:
    def __init__(self, sandbox, folder):
        self._sandbox, self._folder = sandbox, folder
        self.allowlist = folder / "allowlist.yml"
        self.allowlist.write_text("L4: [acme/npu]")
        self.set_clock(0)

    def set_clock(self, offset):
        self._offset = offset
        (self._folder / "next").write_text(str(offset))
        (self._folder / "next").replace(self._folder / "offset")

    def serving(self):
        command = [sys.executable, "-c", WITH_OFFSET, str(self._folder / "offset")]
        return serving(self._sandbox, self._folder, {"ALLOWLIST_URL": str(self.allowlist)}, command)

    def get(self, path):
        return self._sandbox.wire.send("GET", path, {}, b"").json

    def is_present(self, when):
        return iso(time.time() + self._offset - 60) < (when or "") <= iso(time.time() + self._offset)

    def wait_for_sweeps(self):
        seen = set()

        def has_swept_twice():
            seen.update(self._rows("SELECT version FROM levels WHERE pk = 'heartbeat' AND sk = 'sweep'"))
            return len(seen) > 2

        eventually(has_swept_twice)

    def evaluations(self):
        return self._rows("SELECT version FROM levels WHERE pk = 'heartbeat' AND sk = 'evaluate'")[0][0]

    def stored_keys(self):
        return {row for table in TableName for row in self._rows(f"SELECT pk, sk FROM {table}")}

    def _rows(self, query):
        with closing(sqlite3.connect(self._folder / "data" / "crcr.sqlite3")) as database:
            return database.execute(query).fetchall()


def test_a_year_ahead_and_across_a_restart_nothing_is_deleted_and_the_downgrade_holds_again(sandbox, tmp_path):
    machine, npu = Machine(sandbox, tmp_path), sandbox.backend("acme/npu")
    headers = {"Authorization": f"Bearer {sandbox.sign_in('mia', 'maintain')}"}
    with machine.serving():
        pr = sandbox.upstream.open_pr()
        eventually(lambda: npu.received)
        npu.complete(pr, "failure")
        sandbox.wire.send("PUT", "/api/v1/repos/acme/npu/override", headers, b'{"reason": "runner outage"}')
        eventually(lambda: state(pr.gate) == "success" and machine.get("/health")["evaluated_at"])
        before = machine.stored_keys()
        machine.set_clock(YEAR)
        machine.wait_for_sweeps()
        assert machine.evaluations() == 1
    with machine.serving():
        machine.set_clock(0)
        machine.wait_for_sweeps()

        eventually(lambda: machine.get("/health").get("ok"))
        assert machine.stored_keys() >= before
        assert [job["conclusion"] for job in machine.get("/api/v1/repos/acme/npu/jobs")["jobs"]] == ["failure"]
        assert (machine.get("/api/v1/repos")["repos"][0]["level"], state(pr.gate)) == ("L2", "success")


@pytest.mark.parametrize("restart", [False, True], ids=["running on", "restarted"])
def test_when_a_clock_that_was_a_day_ahead_is_set_right_everything_goes_on(sandbox, tmp_path, restart):
    machine, npu = Machine(sandbox, tmp_path), sandbox.backend("acme/npu")

    def check_that_it_goes_on(pr):
        eventually(lambda: npu.received and state(pr.gate) == "pending")
        eventually(lambda: machine.is_present(machine.get("/health").get("evaluated_at")))
        machine.allowlist.write_text("L2: [acme/npu]")
        eventually(lambda: state(pr.gate) == "success")

    machine.set_clock(DAY)
    with machine.serving():
        pr = sandbox.upstream.open_pr()
        eventually(lambda: "App's id and private key" in machine.get("/health").get("detail", ""))
        eventually(lambda: ("heartbeat", "evaluate") in machine.stored_keys())
        assert npu.received == []
        if not restart:
            machine.set_clock(0)
            check_that_it_goes_on(pr)
    if restart:
        machine.set_clock(0)
        with machine.serving():
            check_that_it_goes_on(pr)
