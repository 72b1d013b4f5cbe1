"""Promise 2, for PyTorch's HUD: it comes to have each final state of a repo at L2 or above."""


def wrong(stored, hud_rows):
    taken = {
        (job["run_id"], int(job["run_attempt"]), job["job_name"], job["conclusion"])
        for row in hud_rows
        for job in [row["untrusted"]["callback_payload"]["workflow"]]
    }
    for run, rows in stored.by_run.items():
        is_forwarded = run.repo.level != "L1"
        for row in rows:
            has_it = (row["run_id"], row["run_attempt"], row["job_name"], row["conclusion"]) in taken
            if row["conclusion"] and has_it != is_forwarded:
                yield f"the HUD {'has' if has_it else 'lacks'} {row['job_name']} of {run.repo.name} run {run.id}"
