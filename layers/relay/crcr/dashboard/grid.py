"""Jobs as the pages show them: each with one state, and a repo's as a grid of commits against job names."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from crcr.core.repo_names import repo_key
from crcr.results.attempts import latest_attempts
from crcr.results.model import Job, latest_pass

# From worst to best. Besides the conclusions there are the two states of a job that has not ended.
STATES = ("failure", "timed_out", "action_required", "overdue", "cancelled", "running", "success", "neutral", "skipped")
RESULT_FILTERS = {"failed": (*STATES[:3], "cancelled"), "running": ("overdue", "running"), "passed": STATES[-3:]}


class Cell(Struct, frozen=True):
    job: Job
    state: str
    attempts: int = 1


class Row(Struct, frozen=True):
    newest: Job
    cells: dict[str, Cell]  # by the job's `name_id`

    @property
    def state(self) -> str:
        return min((cell.state for cell in self.cells.values()), key=STATES.index)


class GridFilters(Struct, frozen=True):
    job: str = ""
    result: str = ""
    event: str = ""

    def wants_event(self, job: Job) -> bool:
        """Self-reports go by their runs, and have a table of their own."""
        return not job.subject.is_self_report and self.event in ("", "pr" if job.subject.pr_number else "push")

    def narrowed(self, row: Row) -> Row | None:
        words = self.job.lower()
        cells = {
            key: cell for key, cell in row.cells.items() if words in f"{cell.job.workflow} / {cell.job.name}".lower()
        }
        states = RESULT_FILTERS.get(self.result, STATES)
        found = [cell.state in states for cell in cells.values()]
        is_wanted = bool(found) and (all(found) if self.result == "passed" else any(found))
        return Row(row.newest, cells) if is_wanted else None


class Grid(Struct, frozen=True):
    rows: list[Row]
    next: str | None

    @property
    def columns(self) -> list[Job]:
        """A job of each name."""
        jobs = {key: cell.job for row in self.rows for key, cell in row.cells.items()}
        return sorted(jobs.values(), key=lambda job: (job.workflow, job.name))


def row_of(cells: Sequence[Cell]) -> Row:
    """A run for `closed` only cancels others, and hides no real one."""
    ordered = sorted(cells, key=lambda cell: (not cell.job.subject.closes, cell.job.recency))
    namesakes = defaultdict(list)
    for cell in ordered:
        namesakes[cell.job.name_id].append(cell)
    return Row(ordered[-1].job, {name_id: _shown_of(each) for name_id, each in namesakes.items()})


def _shown_of(namesakes: list[Cell]) -> Cell:
    """The latest attempt. Where two workflow files or matrix legs give one name, the worse."""
    newest: list[Job] = []
    for job in (cell.job for cell in reversed(namesakes)):
        if not any(map(job.is_of_workflow_of, newest)):
            newest.append(job)
    run_ids = {job.run_id for job in newest}
    latest = set(map(id, latest_attempts(cell.job for cell in namesakes if cell.job.run_id in run_ids)))
    candidates = (cell for cell in reversed(namesakes) if id(cell.job) in latest)
    shown = min(candidates, key=lambda cell: STATES.index(cell.state))
    return Cell(shown.job, shown.state, len(namesakes))


def with_advice(shown: Sequence[Job], of_head: Sequence[Job]) -> list[Job]:
    """The latest compared failure of each job that is shown. A pass on the same head, even a later one, is evidence."""
    namesakes = defaultdict(list)
    for job in sorted(of_head, key=lambda job: job.recency):
        namesakes[repo_key(job.repo), job.name_id].append(job)
    advised = []
    for job in sorted(shown, key=lambda job: not job.has_failed):
        attempts = namesakes[repo_key(job.repo), job.name_id]
        failed = next((each for each in reversed(attempts) if each.comparison), None)
        if failed and failed.comparison and job.outcome:
            passed = latest_pass(failed, attempts)
            advised.append(replace(failed, comparison=replace(failed.comparison, passed_here=passed)))
    return advised
