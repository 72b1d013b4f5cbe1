"""Promise 2, first half: an acknowledged result is never lost."""

from collections import Counter
from datetime import datetime

from tests.simulation.model.runs import RUNNING, deduced, worst


class Stored:
    """The jobs that the API lists, by the run that reported them. Those that none did are `unreported`."""

    def __init__(self, facts, rows):
        self.by_run = {}
        self.unreported = []
        runs = {(name, run.id, run.dispatch.delivery_id): run for run in facts.runs for name in run.repo.names}
        for row in rows:
            run = runs.get((row["downstream_repo"], row["run_id"], row["delivery_id"]))
            if run and _reports_of(row, run):
                self.by_run.setdefault(run, []).append(row)
            else:
                self.unreported.append(row)


def lost(facts, stored):
    for run in facts.runs:
        acknowledged = [report for report in run.reports if report.is_acknowledged]
        for number, name in dict.fromkeys((report.number, report.job.name) for report in acknowledged):
            reports = [report for report in acknowledged if (report.number, report.job.name) == (number, name)]
            rows = [
                row for row in stored.by_run.get(run, []) if (row["run_attempt"], row["job_name"]) == (number, name)
            ]
            ends = list({report.job: report.conclusion for report in reports if report.conclusion}.values())
            listed = [row["conclusion"] for row in rows]
            if not (rows and _has_all(run, reports, ends, listed)):
                yield f"{name} of run {run.id}/{number} reported {ends or 'its start'}; listed: {listed}"


def _has_all(run, reports, ends, listed):
    """Buildkite's legs are jobs of their own. Of GitHub's, the worse result stands if they share a name."""
    if run.repo.on_buildkite:
        return len(listed) >= len({report.job for report in reports}) and Counter(ends) <= Counter(listed)
    return not ends or any(each and worst([each, *ends]) == each for each in listed)


def untrue(stored):
    for run, rows in stored.by_run.items():
        for row in rows:
            true = {each for report in _reports_of(row, run) for each in deduced(run, report.attempt, report.job)}
            if (row["conclusion"] or RUNNING) not in true and not _timed_out_in_silence(row, run):
                yield f"{row['job_name']} of run {run.id} is listed as {row['conclusion']}, not as {sorted(true)}"


def _timed_out_in_silence(row, run):
    if (row["conclusion"], row["conclusion_source"]) != ("timed_out", "silence"):
        return False
    overdue_at = min(report.overdue_at for report in _reports_of(row, run))
    return datetime.fromisoformat(row["completed_at"]).timestamp() >= overdue_at


def _reports_of(row, run):
    return [
        report for report in run.reports if (report.number, report.job.name) == (row["run_attempt"], row["job_name"])
    ]
