"""What the page of a nightly, periodic or release run shows."""

from dataclasses import dataclass
from typing import Any

from crcr.core.errors import NotFound
from crcr.dashboard.grid import STATES, Cell
from crcr.levels.read_levels import ReadLevels
from crcr.results.self_runs import SizedRun, last_attempts
from crcr.results.store import Jobs, SelfRuns


@dataclass(frozen=True)
class ReadSelfRuns:
    self_runs: SelfRuns
    jobs: Jobs
    read_levels: ReadLevels

    def one(self, repo: str, run_id: str, *, for_maintainer: bool) -> dict[str, Any]:
        levels = self.read_levels()
        name = levels.readable(repo, for_maintainer=for_maintainer).repo
        run = self.self_runs.get(self.self_runs.key(name, run_id[:128]))
        if run is None or not run.jobs:
            raise NotFound("there is no such run; results are kept for 100 days")
        jobs = last_attempts(self.jobs.on_commit(f"@{run.run_id}", name))
        cells = [Cell(job.for_visitors, job.result.conclusion, job.run_attempt) for job in jobs if job.result]
        return {
            "levels": levels,
            "sized": next(
                (each for each in self.self_runs.latest(name) if each.run.run_id == run.run_id), SizedRun(run, None)
            ),
            "cells": sorted(cells, key=lambda cell: (STATES.index(cell.state), cell.job.workflow, cell.job.name)),
        }
