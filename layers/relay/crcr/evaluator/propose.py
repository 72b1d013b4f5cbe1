"""Brings GitHub into line with a repo's proposal: its notice, its pull request and its hold.

Each intention is stored before it is acted on, and each thing is looked for before it is made. So a pass that dies
at any step leaves nothing that the next would make again.
"""

import re
from dataclasses import dataclass

from msgspec.structs import replace

from crcr.config.allowlist import Backend
from crcr.config.allowlist_editor import move_repo
from crcr.config.allowlist_reader import read_allowlist
from crcr.config.policy import Mode, Policy
from crcr.core.clock import Clock
from crcr.core.errors import ConfigError, GitHubError, NotYet
from crcr.core.log import logger
from crcr.core.metrics import TellOperators
from crcr.core.repo_names import repo_key
from crcr.core.text import digest
from crcr.core.times import DAY, MINUTE, WEEK
from crcr.evaluator import proposal_wording as wording
from crcr.evaluator.allowlist_repo import AllowlistRepo, Base, Ticket
from crcr.evaluator.model import Evaluation, OnGitHub
from crcr.evaluator.proposals import Ending, Proposal, ProposalProgress
from crcr.evaluator.scorecard import Scorecard
from crcr.evaluator.store import Evaluations
from crcr.history.model import Act
from crcr.levels.downgrade import Downgrades
from crcr.levels.overrides import EVALUATOR, Override

# GitHub's listings take a moment to show what was just made.
LISTING_LAG = MINUTE
# A hold is renewed as long as it is wanted, and runs out if the evaluator stops.
HOLD_FOR, RENEW_BEFORE = 2 * WEEK, 2 * DAY


@dataclass(frozen=True)
class ProposeMove:
    evaluations: Evaluations
    allowlist_repo: AllowlistRepo
    downgrades: Downgrades
    tell_operators: TellOperators
    clock: Clock

    def __call__(
        self, evaluation: Evaluation, backend: Backend | None, card: Scorecard | None, policy: Policy, device: str
    ) -> bool:
        """Returns whether a proposal has been filed."""
        return _Pass(self, evaluation, policy, device).run(backend, card)


class _Pass:
    def __init__(self, parts: ProposeMove, evaluation: Evaluation, policy: Policy, device: str) -> None:
        self._parts = parts
        self._allowlist_repo = parts.allowlist_repo
        self._evaluation = evaluation
        self._progress, self._on_github = evaluation.progress, evaluation.on_github
        self._policy = policy
        self._device = device
        self._now = parts.clock()

    def run(self, backend: Backend | None, card: Scorecard | None) -> bool:
        self._note(
            self._progress.as_of(card, self._now, self._on_github.worded_at).after(card, self._policy, self._now)
        )
        problem, has_filed = None, False
        try:
            if (proposal := self._progress.proposal) and not proposal.ending and backend and card:
                self._advance(proposal, backend, card)
            self._hold()
            if (proposal := self._progress.proposal) and proposal.ending:
                self._close(proposal)
                has_filed = True
        except (ConfigError, GitHubError) as error:
            if isinstance(error, GitHubError) and not error.is_final:
                raise
            # Trying again in a second cannot help; the next hour's pass does.
            problem = str(error)
            logger.error("The evaluator cannot take its next step", error=problem)
            self._hold()
            self._tell("problem", f"The evaluator is stuck on {self._evaluation.repo}", problem)
        self._store(problem=problem)
        return has_filed

    def _advance(self, proposal: Proposal, backend: Backend, card: Scorecard) -> None:
        if proposal.ground:
            issue = self._notice(proposal, backend, card)
            proposal = self._progress.proposal or proposal
            if issue is None or not issue.is_open:
                self._decline_unless_moved(proposal)
                return
            self._tell("notice", wording.notice_title(proposal), issue.body)
        if proposal.is_ripe(self._now):
            self._propose(proposal, backend, card)

    def _notice(self, proposal: Proposal, backend: Backend, card: Scorecard) -> Ticket | None:
        if self._on_github.issue is not None:
            return self._allowlist_repo.issue(self._on_github.issue)
        issue = self._find_issue(proposal)
        if issue is None:
            # The time to recover runs from a notice that is really out.
            proposal = proposal.noticed(self._policy, self._now)
            self._note(replace(self._progress, proposal=proposal))
            issue = self._allowlist_repo.open_issue(
                wording.notice_title(proposal), wording.notice(proposal, card, backend, self._policy)
            )
            logger.info("Gave notice", issue=issue.number, ground=proposal.ground)
        self._note(on_github=replace(self._on_github, issue=issue.number))
        return issue

    def _find_issue(self, proposal: Proposal) -> Ticket | None:
        """One whose making was never noted."""
        if proposal.deadline is None:
            return None
        issue = self._allowlist_repo.find_issue(
            wording.mark(proposal, "notice"), wording.notice_title(proposal), proposal.opened_at - MINUTE
        )
        doubted_at = self._evaluation.work.in_doubt_since
        if issue is None and doubted_at is not None and self._now < doubted_at + LISTING_LAG:
            raise NotYet("a notice may have been made that GitHub does not list yet", doubted_at + LISTING_LAG)
        return issue

    def _propose(self, proposal: Proposal, backend: Backend, card: Scorecard) -> None:
        base, branch = self._allowlist_repo.base(), _branch_of(proposal)
        if not self._agrees(base, proposal):
            return
        pull = self._allowlist_repo.find_pull(branch)
        if pull and not pull.is_open:
            self._note(self._progress.ended(Ending.DECLINED, self._policy, self._now))
            return
        body = wording.pull_request_body(proposal, card, backend, self._policy, self._on_github.issue)
        if self._is_ours(pull) and self._on_github.based_on != base.file.revision:
            content = move_repo(base.file.content, proposal.repo, proposal.target, self._device)
            commit = self._allowlist_repo.commit(
                branch, base, content, f"{wording.proposal_title(proposal)}\n\n{proposal.reason}"
            )
            self._note(on_github=replace(self._on_github, commits=(*self._on_github.commits[-9:], commit)))
            self._allowlist_repo.point(branch, commit)
            self._note(on_github=replace(self._on_github, based_on=base.file.revision))
        worded = replace(self._on_github, body_digest=_digest_of(body), worded_at=self._now)
        if (
            pull
            and _digest_of(pull.body) == self._on_github.body_digest
            and self._now >= self._on_github.worded_at + DAY
        ):
            self._allowlist_repo.reword_pull(pull.number, body)
            self._note(on_github=worded)
        if pull is None:
            self._note(on_github=worded)
            pull = self._allowlist_repo.open_pull(branch, wording.proposal_title(proposal), body)
            logger.info("Proposed a move", pull_request=pull.number, to=proposal.target)
        self._note(on_github=replace(self._on_github, pull=pull.number))
        self._tell("proposal", wording.proposal_title(proposal), pull.body)

    def _agrees(self, base: Base, proposal: Proposal) -> bool:
        """It does not between a merge and the next sync, and then the next pass knows better."""
        return read_allowlist(base.file.content).level_of(proposal.repo) is proposal.level

    def _decline_unless_moved(self, proposal: Proposal) -> None:
        if self._on_github.pull is None or self._agrees(self._allowlist_repo.base(), proposal):
            self._note(self._progress.ended(Ending.DECLINED, self._policy, self._now))

    def _is_ours(self, pull: Ticket | None) -> bool:
        return pull is None or pull.head_sha in self._on_github.commits

    def _close(self, proposal: Proposal) -> None:
        words, mark = wording.ending(proposal), wording.mark(proposal, "ending")
        pull = self._allowlist_repo.find_pull(_branch_of(proposal)) if self._on_github.commits else None
        issue = (
            self._allowlist_repo.issue(self._on_github.issue) if self._on_github.issue else self._find_issue(proposal)
        )
        if not self._on_github.is_closing:
            is_declined = proposal.ending is not Ending.MOVED and any(
                each and not each.is_open for each in (pull, issue)
            )
            progress = self._progress.resting(self._now + self._policy.notices.declined_for) if is_declined else None
            self._note(progress, replace(self._on_github, is_closing=True))
        if pull and pull.is_open:
            # What a person has pushed to is theirs to close.
            self._allowlist_repo.close_pull(pull.number, words, mark, leave_open=not self._is_ours(pull))
        if self._on_github.commits and self._is_ours(pull):
            self._allowlist_repo.delete_branch(_branch_of(proposal))
        if issue and issue.is_open:
            self._allowlist_repo.close_issue(issue.number, words, mark)
        logger.info("Closed a proposal", ending=proposal.ending)
        self._note(self._progress.filed(), OnGitHub())

    def _hold(self) -> None:
        proposal, downgrades, repo = self._progress.proposal, self._parts.downgrades, self._evaluation.repo
        is_enforced = self._policy.evaluator is Mode.ENFORCE and self._on_github.issue is not None
        if not (proposal and proposal.ground and proposal.is_ripe(self._now) and is_enforced):
            downgrades.end(repo, EVALUATOR, Act("crcr", self._now, "no demotion is waiting to be merged"))
            return
        held = downgrades.overrides.get(downgrades.overrides.key(repo, EVALUATOR))
        if held is None or not held.holds(self._now + RENEW_BEFORE):
            downgrades.apply(
                Override(
                    delivery_id=f"case-{proposal.id}",
                    repo=proposal.repo,
                    setter=EVALUATOR,
                    target=proposal.target,
                    act=Act("crcr", self._now, wording.hold_reason(proposal)),
                    since=self._now,
                    until=self._now + HOLD_FOR,
                )
            )

    def _tell(self, topic: str, subject: str, text: str) -> None:
        if topic not in self._on_github.told:
            self._parts.tell_operators(subject, text)
            self._note(on_github=replace(self._on_github, told=(*self._on_github.told, topic)))

    def _note(self, progress: ProposalProgress | None = None, on_github: OnGitHub | None = None) -> None:
        self._progress, self._on_github = progress or self._progress, on_github or self._on_github
        self._store(progress=self._progress, on_github=self._on_github)

    def _store(self, **fields: object) -> None:
        def change(stored: Evaluation) -> Evaluation:
            if stored.work.leased_until != self._evaluation.work.leased_until:
                raise NotYet("another worker has taken this evaluation over", self._now)
            return replace(stored, **fields)

        self._parts.evaluations.update(self._parts.evaluations.key_of(self._evaluation), change)


def _branch_of(proposal: Proposal) -> str:
    return f"crcr/{re.sub('[^a-z0-9]+', '-', repo_key(proposal.repo))}-{proposal.target}-{proposal.id}"


def _digest_of(body: str) -> str:
    return digest(*body.split())
