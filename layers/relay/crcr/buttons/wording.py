"""The answers to a press of a button."""

from crcr.core.markdown import code

STILL_RUNNING = "> **Nothing was re-run yet:** the run is still going. Press Re-run again once it has ended."
SENT_AGAIN = "> **The backend has been sent this head again**, since the relay cannot re-run a job outside GitHub."
SENT_FOR_TWIN = "> **The backend has been sent this head again**, since that run was for another pull request."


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
