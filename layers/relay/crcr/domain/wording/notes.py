"""Comments, and the answers to a press of a button."""

from crcr.domain.jobs import Job
from crcr.domain.markdown import code, link
from crcr.domain.standings import Standing
from crcr.domain.wording.job import title, whom_to_ask

STILL_RUNNING = "> **Nothing was re-run yet:** the run is still going. Press Re-run again once it has ended."


def oncall_mention(job: Job, standing: Standing) -> str:
    logs = f" ({link('logs', job.url)})" if job.url else ""
    effect = "This blocks the merge." if standing.is_required else "This does not block the merge."
    return (
        f"{whom_to_ask(job.repo, standing.backend)}: a check of {code(job.repo)} is not passing on "
        f"{(job.subject.head_sha or '')[:10]}. {effect}\n\n"
        f"{code(job.name)} of {code(job.workflow)}: {title(job)}{logs}\n\n"
        "<sub>You are mentioned once for this backend on this pull request. The checks show its current state.</sub>"
    )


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
