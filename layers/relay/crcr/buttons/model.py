"""A re-run that someone has asked for."""

from crcr.providers.callers import GITHUB
from crcr.tasks.model import TaskRecord


class Rerun(TaskRecord, frozen=True, kw_only=True):
    """One click's re-run of one downstream run."""

    repo: str
    run_id: str
    whole: bool
    head_sha: str
    job_key: tuple[str, str] | None  # of the job whose check tells of a refusal
    from_gate: bool = False
    pr_number: int | None = None
    provider: str = GITHUB
