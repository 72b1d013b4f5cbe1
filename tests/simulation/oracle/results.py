"""Promise 2, first half: an acknowledged result is never lost."""

from datetime import datetime

from tests.simulation.facts import TIMEOUT


class Stored:
    """The jobs that the API lists, by the run that reported them. Those that none did are `unreported`."""

    def __init__(self, facts, rows):
        self.by_run = {}
        self.unreported = []
        runs = {(run.repo, str(run.id), run.dispatch.delivery_id): run for run in facts.runs}
        for row in sorted(rows, key=lambda row: row["run_attempt"]):
            run = runs.get((row["downstream_repo"], row["run_id"], row["delivery_id"]))
            if run and _reports_of(row, run):
                self.by_run.setdefault(run, []).append(row)
            else:
                self.unreported.append(row)

    def latest(self, run):
        """Each job's latest attempt, by its name."""
        return {row["job_name"]: row for row in self.by_run.get(run, [])}


def lost(facts, stored):
    for run in facts.runs:
        rows = {(row["run_attempt"], row["job_name"]): row for row in stored.by_run.get(run, [])}
        for report in run.reports:
            row = rows.get((report.attempt, report.job))
            if report.is_acknowledged and (row is None or report.conclusion not in (None, row["conclusion"])):
                listed = row["conclusion"] if row else "nothing"
                yield f"{report.job} of run {run.id}/{report.attempt} reported {report.conclusion}; listed: {listed}"


def untrue(stored):
    for run, rows in stored.by_run.items():
        for row in rows:
            attempt = run.attempts[row["run_attempt"] - 1]
            is_true = row["conclusion"] == attempt.jobs[row["job_name"]]
            if not (is_true or _timed_out_in_silence(row, run)):
                yield f"{row['job_name']} of run {run.id} is listed as {row['conclusion']}; GitHub has {attempt.jobs}"


def _timed_out_in_silence(row, run):
    if (row["conclusion"], row["conclusion_source"]) != ("timed_out", "silence"):
        return False
    heard_at = min(report.first_sent_at for report in _reports_of(row, run))
    return datetime.fromisoformat(row["completed_at"]).timestamp() >= int(heard_at) + TIMEOUT


def _reports_of(row, run):
    return [report for report in run.reports if (report.attempt, report.job) == (row["run_attempt"], row["job_name"])]
