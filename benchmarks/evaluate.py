"""How fast an export is evaluated, and how much memory and reading a scheduled evaluation takes.

Each measurement is a process of its own, so that its peak memory is its own.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from crcr_cli.demo.generate import Character, generate
from tests.harness.processes import CRCR, environment

END = 1_780_272_000
REPOS = 20
BARE = "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)"
TRIES = 3


def measure(command):
    """The best time of a few, and the peak memory in MB."""
    times = []
    for _ in range(TRIES):
        began = time.perf_counter()
        process = subprocess.Popen(command, env=environment(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, command
        times.append(time.perf_counter() - began)
    return min(times), usage.ru_maxrss / 1024


def offline(folder):
    cast = [Character(f"org{number}/backend", f"L{number % 4 + 1}", failure_rate=0.05) for number in range(REPOS)]
    levels = {level: [each.repo for each in cast if each.level == level] for level in ("L1", "L2", "L3", "L4")}
    (folder / "allowlist.yml").write_text(json.dumps(levels))
    print("| Rows | `json.loads` of each line | `crcr evaluate` | Ratio | Peak memory |\n|---|---|---|---|---|")
    results = []
    for count in 100_000, 1_000_000:
        with (folder / "jobs.jsonl").open("w") as file:
            rows = generate(cast, END, days=14, events_a_day=count // (REPOS * 3 * 14) + 1)
            file.writelines(json.dumps(row) + "\n" for row, _ in zip(rows, range(count), strict=False))
        bare, _ = measure([sys.executable, "-c", BARE, folder / "jobs.jsonl"])
        files = ["--jobs", folder / "jobs.jsonl", "--allowlist", folder / "allowlist.yml"]
        ours, memory = measure([*CRCR, "evaluate", *files, "--at", "2026-06-01", "--json"])
        print(f"| {count:,} | {bare:.2f} s | {ours:.2f} s | {ours / bare:.1f} | {memory:.0f} MB |")
        results.append((ours, bare, memory))
    (small, _, _), (large, bare, memory) = results
    print(f"\nTen times the rows took {large / small:.1f} times as long.\n")
    return large <= 4 * bare and memory < 1_024 and large <= 12 * small


def scheduled(folder):
    def step(name):
        command = [sys.executable, "-m", "benchmarks.scheduled_evaluation", name, folder]
        return json.loads(subprocess.check_output(command, env=environment()).splitlines()[-1])

    step("fill")
    print(
        "| Evaluation | Jobs in the window | Items read | Bytes read | Time | Peak memory |\n|---|---|---|---|---|---|"
    )
    results = {name: step(name) for name in ("first", "next")}
    for name, result in results.items():
        print(
            "| {} | {jobs:,} | {items:,} | {megabytes:.1f} MB | {seconds:.1f} s | {memory:.0f} MB |".format(
                name, **result
            )
        )
    return all(result["memory"] <= 256 and result["jobs"] >= 100_000 for result in results.values())


def main():
    with tempfile.TemporaryDirectory() as folder:
        are_on_target = offline(Path(folder)), scheduled(Path(folder))
    return 0 if all(are_on_target) else "The targets: a ratio of 4, 1 GB, 12 times as long, and 256 MB when scheduled."


if __name__ == "__main__":
    sys.exit(main())
