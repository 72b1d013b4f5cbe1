"""Nightly, periodic and release runs, for the pages and the API."""

from dataclasses import dataclass
from typing import Any

from crcr.core.errors import NotFound
from crcr.dashboard.grid import STATES, Cell
from crcr.levels.read_levels import ReadStandings
from crcr.results.self_run_store import SelfRuns
from crcr.results.self_runs import SizedRun, latest_attempts, sized
from crcr.results.store import Jobs

MOST_SHOWN = 20
# The older ones say how large a run usually is.
MOST_READ = 50


@dataclass(frozen=True)
class ReadSelfRuns:
    self_runs: SelfRuns
    jobs: Jobs
    read_standings: ReadStandings

    def latest(self, repo: str) -> list[SizedRun]:
        return sized(self.self_runs.newest(repo, MOST_READ))[:MOST_SHOWN]

    def one(self, repo: str, run_id: str, *, for_maintainer: bool) -> dict[str, Any]:
        standings = self.read_standings()
        name = standings.readable(repo, for_maintainer=for_maintainer).repo
        run = self.self_runs.get(self.self_runs.key(name, run_id[:128]))
        if run is None or not run.jobs:
            raise NotFound("there is no such run; results are kept for 100 days")
        jobs = latest_attempts(self.jobs.on_commit(f"@{run.run_id}", name))
        cells = [Cell(job.for_visitors, job.result.conclusion, job.run_attempt) for job in jobs if job.result]
        return {
            "standings": standings,
            "sized": next((each for each in self.latest(name) if each.run.run_id == run.run_id), SizedRun(run, None)),
            "cells": sorted(cells, key=lambda cell: (STATES.index(cell.state), cell.job.workflow, cell.job.name)),
        }
