"""Plants each bug in a copy of the relay, and finds the first seed at which it breaks its promise."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tests.simulation.planted_bugs import BUGS

ROOT = Path(__file__).parents[2]
PACKAGES = [ROOT / "layers/relay/crcr", ROOT / "cli/crcr_cli"]


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation.mutants", description=__doc__)
    parser.add_argument("--seeds", type=int, default=2_000, help="how many to try on each")
    parser.add_argument("--named", default="", metavar="PATTERN", help="only the bugs whose names have it")
    parser.add_argument("--processes", type=int, default=1)
    options = parser.parse_args()
    bugs, missed = [bug for bug in BUGS if re.search(options.named, bug.name)], 0
    with ThreadPoolExecutor(options.processes) as pool:
        for bug, seed in zip(bugs, pool.map(partial(first_seed_to_catch, seeds=options.seeds), bugs), strict=True):
            missed += seed is None
            print(f"promise {bug.promise}  {bug.name:<68}{'MISSED' if seed is None else f'seed {seed}'}", flush=True)
    return 1 if missed else 0


def read_source():
    return {
        path.relative_to(package.parent): path.read_text() for package in PACKAGES for path in package.rglob("*.py")
    }


def file_for(bug, source):
    places = [path for path, text in source.items() for _ in range(text.count(bug.right))]
    if len(places) != 1:
        raise LookupError(f"cannot plant '{bug.name}': {bug.right!r} stands {len(places)} times in the source")
    return places[0]


def first_seed_to_catch(bug, seeds):
    with tempfile.TemporaryDirectory() as folder:
        for package in PACKAGES:
            shutil.copytree(package, Path(folder, package.name), ignore=shutil.ignore_patterns("*.pyc"))
        path = Path(folder, file_for(bug, read_source()))
        path.write_text(path.read_text().replace(bug.right, bug.wrong))
        mutant = _simulate(folder, "--seeds", seeds, "--until-broken", bug.promise, "--about", bug.theme)
    if f"BROKEN promise {bug.promise}" not in mutant:
        return None
    seed = int(re.findall(r"--first (\d+)", mutant)[-1])
    if "BROKEN" in _simulate("", "--first", seed, "--seeds", 1):
        raise RuntimeError(f"seed {seed} fails without a planted bug too")
    return seed


def _simulate(package_folder, *arguments):
    finished = subprocess.run(
        [sys.executable, "-m", "tests.simulation", *map(str, arguments)],
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": str(package_folder)},
        capture_output=True,
        text=True,
    )
    if "violations" not in finished.stdout:
        raise RuntimeError(f"the simulation did not finish:\n{finished.stderr}")
    return finished.stdout


if __name__ == "__main__":
    sys.exit(main())
