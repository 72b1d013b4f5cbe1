"""Plants each bug in a copy of the relay, and finds the first seed at which it breaks its promise."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.simulation.planted_bugs import BUGS

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "layers/relay/crcr"


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation.mutants", description=__doc__)
    parser.add_argument("--seeds", type=int, default=2_000, help="how many to try on each")
    seeds = parser.parse_args().seeds
    missed = 0
    for bug in BUGS:
        seed = first_seed_to_catch(bug, seeds)
        missed += seed is None
        print(f"promise {bug.promise}  {bug.name:<52}{'MISSED' if seed is None else f'seed {seed}'}", flush=True)
    return 1 if missed else 0


def file_for(bug, package):
    places = [path for path in package.rglob("*.py") for _ in range(path.read_text().count(bug.right))]
    if len(places) != 1:
        raise LookupError(f"cannot plant '{bug.name}': {bug.right!r} stands {len(places)} times in the source")
    return places[0]


def first_seed_to_catch(bug, seeds):
    with tempfile.TemporaryDirectory() as folder:
        path = file_for(bug, shutil.copytree(SOURCE, Path(folder, "crcr"), ignore=shutil.ignore_patterns("*.pyc")))
        path.write_text(path.read_text().replace(bug.right, bug.wrong))
        mutant = _simulate(folder, "--seeds", seeds, "--until-broken", bug.promise)
    if f"BROKEN promise {bug.promise}" not in mutant:
        return None
    seed = int(re.findall(r"--first (\d+)", mutant)[-1])
    if "BROKEN" in _simulate(SOURCE.parent, "--first", seed, "--seeds", 1):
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
