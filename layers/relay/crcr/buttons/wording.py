"""Comments, and the answers to a press of a button."""

from crcr.checks.wording import title, whom_to_ask
from crcr.core.markdown import code, link
from crcr.gate.rules import State
from crcr.levels.effective_level import Standing
from crcr.results.model import Job

STILL_RUNNING = "> **Nothing was re-run yet:** the run is still going. Press Re-run again once it has ended."
SENT_AGAIN = "> **The backend has been sent this head again**, since the relay cannot re-run a job outside GitHub."
SENT_FOR_TWIN = "> **The backend has been sent this head again**, since that run was for another pull request."
WITHOUT_A_JOB: dict[State | None, str] = {
    State.RUN_FAILED: "GitHub says that its run failed, though no job reported a failure.",
    State.UNREACHABLE: "The relay could not send it this head. The gate says why.",
    State.SILENT: "It has reported nothing for too long, and GitHub knows of no run that is still going.",
}


def oncall_mention(standing: Standing, head_sha: str, what_happened: str) -> str:
    repo = standing.backend.repo
    effect = "This blocks the merge." if standing.is_required else "This does not block the merge."
    return (
        f"{whom_to_ask(repo, standing.backend)}: {code(repo)} is not passing on {head_sha[:10]}. {effect}\n\n"
        f"{what_happened}\n\n"
        "<sub>You are mentioned once for this backend on this pull request. The checks show its current state.</sub>"
    )


def failed_job(job: Job) -> str:
    logs = f" ({link('logs', job.url)})" if job.url else ""
    return f"{code(job.name)} of {code(job.workflow)}: {title(job)}{logs}"


def may_not_waive(login: str, who_can: str) -> str:
    return f"@{login}, nothing was waived: only {who_can} can waive a backend."


def not_waived(cause: str) -> str:
    return f"> **Nothing was waived:** {cause}."


def not_rerun(cause: str) -> str:
    return f"> **Nothing was re-run:** {cause}."


def rerun_lacks_permission(repo: str, cause: str) -> str:
    return not_rerun(
        f"the App needs the permission `actions: write` on {code(repo)}. Its maintainers can grant that, or re-run "
        f"it from their Actions tab. {code(cause)}"
    )
