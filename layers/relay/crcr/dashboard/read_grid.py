"""Reads jobs for the pages, at a cost that does not grow with how many are stored."""

from collections.abc import Iterable
from dataclasses import dataclass

from crcr.dashboard.grid import Cell, Grid, GridFilters, Row, row_of
from crcr.gate.rules import ALIVE_FOR
from crcr.levels.effective_level import Levels
from crcr.results.model import Job
from crcr.results.store import Jobs, Runs
from crcr.storage.paging import check_cursor

MOST_ROWS = 25
# A filter that matches nothing ends its page here, with a link to go on.
MOST_JOBS, MOST_COMMITS = 3_000, 100


@dataclass(frozen=True)
class ReadGrid:
    jobs: Jobs
    runs: Runs

    def __call__(self, repo: str, filters: GridFilters, cursor: str | None, levels: Levels) -> Grid:
        """A commit stands on the page that has its newest job, with all of its jobs."""
        check_cursor(cursor)
        rows: list[Row] = []
        seen: set[str] = set()
        place = cursor
        for count, job in enumerate(self.jobs.newest_first(repo, cursor, size=200)):
            is_new = job.commit_id not in seen and filters.wants_event(job)
            if count == MOST_JOBS or (is_new and (len(rows) == MOST_ROWS or len(seen) == MOST_COMMITS)):
                return Grid(rows, place)
            place = self.jobs.place_of(job)
            if not is_new:
                continue
            seen.add(job.commit_id)
            own = [each for each in self.jobs.on_commit(job.commit_id, repo) if filters.wants_event(each)]
            was_shown = cursor is not None and any(self.jobs.place_of(each) >= cursor for each in own)
            if own and not was_shown and (row := filters.narrowed(row_of(self.cells(own, levels)))):
                rows.append(row)
        return Grid(rows, None)

    def cells(self, jobs: Iterable[Job], levels: Levels) -> list[Cell]:
        return [Cell(job, self._state_of(job, levels)) for job in jobs]

    def _state_of(self, job: Job, levels: Levels) -> str:
        if job.result:
            return job.result.conclusion
        if levels.now < job.reported_at + levels.rules.policy.timeout_of(job.repo):
            return "running"
        # The relay should have ended it by now, unless GitHub says that it is alive.
        run = self.runs.get(self.runs.key(job.repo, job.run_id))
        return "running" if run and levels.now < (run.alive_at or 0) + 2 * ALIVE_FOR else "overdue"
