"""The evaluator's issues and pull requests."""

from crcr.checks.wording import whom_to_ask
from crcr.config.allowlist import Backend
from crcr.config.policy import Mode, Policy
from crcr.core.markdown import code
from crcr.core.times import duration, for_people
from crcr.evaluator import scorecard_wording as scorecard
from crcr.evaluator.proposals import Ending, Proposal
from crcr.evaluator.scorecard import Ground, Scorecard

_ENDINGS = {
    Ending.RECOVERED: "{repo} has recovered, or the ground for the notice has gone. It stays at {level}.",
    Ending.MOVED: "The allowlist no longer has {repo} at {level}.",
    Ending.LAPSED: "{repo} no longer qualifies for {target}. It will be proposed again when it does.",
    Ending.DECLINED: "A person has closed the issue or the pull request for this move, so {repo} stays at {level}.",
    Ending.STOPPED: "The policy no longer has the evaluator move {repo}.",
}
_PREMATURE = "The relay's clock was ahead, so this is withdrawn. {repo} stays at {level}, and is evaluated afresh."


def mark(proposal: Proposal, part: str) -> str:
    """By which it is found again after a lost answer."""
    return f"<!-- crcr {part} {proposal.id} -->"


def notice_title(proposal: Proposal) -> str:
    return f"{proposal.repo} may be moved from {proposal.level} to {proposal.target}"


def notice(proposal: Proposal, card: Scorecard, backend: Backend, policy: Policy) -> str:
    hold = " Until that is merged, the relay holds it there." if policy.evaluator is Mode.ENFORCE else ""
    return "\n\n".join(
        [
            f"To {whom_to_ask(proposal.repo, backend)}: {code(proposal.repo)} no longer meets "
            f"the rules for {proposal.level}. {proposal.reason}",
            f"**The deadline is {for_people(proposal.deadline or 0)}.** After it, a pull request will move the repo to "
            f"{proposal.target}.{hold}",
            f"**The way back.** {_way_back(proposal, policy)} This issue then closes by itself.",
            scorecard.markdown(card),
            _closing_declines(policy, "this issue"),
            mark(proposal, "notice"),
        ]
    )


def proposal_title(proposal: Proposal) -> str:
    return f"{'Demote' if proposal.ground else 'Promote'} {proposal.repo} from {proposal.level} to {proposal.target}"


def pull_request_body(proposal: Proposal, card: Scorecard, backend: Backend, policy: Policy, issue: int | None) -> str:
    noticed = f" It was given notice in #{issue}, and had not recovered by {for_people(proposal.due_at or 0)}."
    return "\n\n".join(
        [
            f"{proposal.reason}{noticed if issue else ''}",
            scorecard.markdown(card),
            f"For {whom_to_ask(proposal.repo, backend)}. This changes the one entry, and is kept up to date with the "
            "file unless someone pushes to its branch.",
            _closing_declines(policy, "this pull request"),
        ]
    )


def ending(proposal: Proposal) -> str:
    template = _PREMATURE if proposal.was_premature else _ENDINGS[proposal.ending or Ending.STOPPED]
    words = template.format(repo=code(proposal.repo), level=proposal.level, target=proposal.target)
    return f"{words}\n\n{mark(proposal, 'ending')}"


def hold_reason(proposal: Proposal) -> str:
    return f"its demotion to {proposal.target} is waiting to be merged"


def l4_alert(card: Scorecard) -> str:
    return f"{card.repo} is at L4, and would be demoted from L3"


def _way_back(proposal: Proposal, policy: Policy) -> str:
    if proposal.ground is Ground.SILENCE:
        return "Report any result."
    if proposal.ground is Ground.INVALID_CALLBACKS:
        return "Fix the reports that are answered with 400; each answer names its cause."
    return (
        f"A week's figures need not recover in time: it is enough that {policy.criteria.least_jobs} or more counted "
        "jobs from now on together meet the targets for the pass rate, timeout rate and end-to-end time. Silence is "
        "not recovery."
    )


def _closing_declines(policy: Policy, what: str) -> str:
    return f"<sub>A maintainer who closes {what} declines the move for {duration(policy.notices.declined_for)}.</sub>"
