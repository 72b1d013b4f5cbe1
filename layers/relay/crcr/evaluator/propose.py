"""Brings GitHub into line with a repo's case: its notice, its pull request and its hold.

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
from crcr.evaluator.allowlist_repo import Base, Office, Ticket
from crcr.evaluator.model import Evaluation, Papers
from crcr.evaluator.proposals import Case, Docket, Ending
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
class Pursue:
    evaluations: Evaluations
    office: Office
    downgrades: Downgrades
    tell_operators: TellOperators
    clock: Clock

    def __call__(
        self, evaluation: Evaluation, backend: Backend | None, card: Scorecard | None, policy: Policy, device: str
    ) -> bool:
        """Returns whether a case has been filed."""
        return _Pass(self, evaluation, policy, device).run(backend, card)


class _Pass:
    def __init__(self, parts: Pursue, evaluation: Evaluation, policy: Policy, device: str) -> None:
        self._parts = parts
        self._office = parts.office
        self._evaluation = evaluation
        self._docket, self._papers = evaluation.docket, evaluation.papers
        self._policy = policy
        self._device = device
        self._now = parts.clock()

    def run(self, backend: Backend | None, card: Scorecard | None) -> bool:
        self._note(self._docket.as_of(card, self._now, self._papers.worded_at).after(card, self._policy, self._now))
        problem, has_filed = None, False
        try:
            if (case := self._docket.case) and not case.ending and backend and card:
                self._press_on(case, backend, card)
            self._hold()
            if (case := self._docket.case) and case.ending:
                self._wind_up(case)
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

    def _press_on(self, case: Case, backend: Backend, card: Scorecard) -> None:
        if case.ground:
            issue = self._notice(case, backend, card)
            case = self._docket.case or case
            if issue is None or not issue.is_open:
                self._decline_unless_moved(case)
                return
            self._tell("notice", wording.notice_title(case), issue.body)
        if case.is_ripe(self._now):
            self._propose(case, backend, card)

    def _notice(self, case: Case, backend: Backend, card: Scorecard) -> Ticket | None:
        if self._papers.issue is not None:
            return self._office.issue(self._papers.issue)
        issue = self._find_issue(case)
        if issue is None:
            # The time to recover runs from a notice that is really out.
            case = case.noticed(self._policy, self._now)
            self._note(replace(self._docket, case=case))
            issue = self._office.open_issue(
                wording.notice_title(case), wording.notice(case, card, backend, self._policy)
            )
            logger.info("Gave notice", issue=issue.number, ground=case.ground)
        self._note(papers=replace(self._papers, issue=issue.number))
        return issue

    def _find_issue(self, case: Case) -> Ticket | None:
        """One whose making was never noted."""
        if case.deadline is None:
            return None
        issue = self._office.find_issue(
            wording.mark(case, "notice"), wording.notice_title(case), case.opened_at - MINUTE
        )
        doubted_at = self._evaluation.work.in_doubt_since
        if issue is None and doubted_at is not None and self._now < doubted_at + LISTING_LAG:
            raise NotYet("a notice may have been made that GitHub does not list yet", doubted_at + LISTING_LAG)
        return issue

    def _propose(self, case: Case, backend: Backend, card: Scorecard) -> None:
        base, branch = self._office.base(), _branch_of(case)
        if not self._agrees(base, case):
            return
        pull = self._office.find_pull(branch)
        if pull and not pull.is_open:
            self._note(self._docket.ended(Ending.DECLINED, self._policy, self._now))
            return
        body = wording.proposal(case, card, backend, self._policy, self._papers.issue)
        if self._is_ours(pull) and self._papers.based_on != base.file.revision:
            content = move_repo(base.file.content, case.repo, case.target, self._device)
            commit = self._office.commit(branch, base, content, f"{wording.proposal_title(case)}\n\n{case.reason}")
            self._note(papers=replace(self._papers, commits=(*self._papers.commits[-9:], commit)))
            self._office.point(branch, commit)
            self._note(papers=replace(self._papers, based_on=base.file.revision))
        worded = replace(self._papers, body_digest=_digest_of(body), worded_at=self._now)
        if pull and _digest_of(pull.body) == self._papers.body_digest and self._now >= self._papers.worded_at + DAY:
            self._office.reword_pull(pull.number, body)
            self._note(papers=worded)
        if pull is None:
            self._note(papers=worded)
            pull = self._office.open_pull(branch, wording.proposal_title(case), body)
            logger.info("Proposed a move", pull_request=pull.number, to=case.target)
        self._note(papers=replace(self._papers, pull=pull.number))
        self._tell("proposal", wording.proposal_title(case), pull.body)

    def _agrees(self, base: Base, case: Case) -> bool:
        """It does not between a merge and the next sync, and then the next pass knows better."""
        return read_allowlist(base.file.content).level_of(case.repo) is case.level

    def _decline_unless_moved(self, case: Case) -> None:
        if self._papers.pull is None or self._agrees(self._office.base(), case):
            self._note(self._docket.ended(Ending.DECLINED, self._policy, self._now))

    def _is_ours(self, pull: Ticket | None) -> bool:
        return pull is None or pull.head_sha in self._papers.commits

    def _wind_up(self, case: Case) -> None:
        words, mark = wording.ending(case), wording.mark(case, "ending")
        pull = self._office.find_pull(_branch_of(case)) if self._papers.commits else None
        issue = self._office.issue(self._papers.issue) if self._papers.issue else self._find_issue(case)
        if not self._papers.is_closing:
            is_declined = case.ending is not Ending.MOVED and any(each and not each.is_open for each in (pull, issue))
            docket = self._docket.resting(self._now + self._policy.notices.declined_for) if is_declined else None
            self._note(docket, replace(self._papers, is_closing=True))
        if pull and pull.is_open:
            # What a person has pushed to is theirs to close.
            self._office.close_pull(pull.number, words, mark, leave_open=not self._is_ours(pull))
        if self._papers.commits and self._is_ours(pull):
            self._office.delete_branch(_branch_of(case))
        if issue and issue.is_open:
            self._office.close_issue(issue.number, words, mark)
        logger.info("Closed a case", ending=case.ending)
        self._note(self._docket.filed(), Papers())

    def _hold(self) -> None:
        case, downgrades, repo = self._docket.case, self._parts.downgrades, self._evaluation.repo
        is_enforced = self._policy.evaluator is Mode.ENFORCE and self._papers.issue is not None
        if not (case and case.ground and case.is_ripe(self._now) and is_enforced):
            downgrades.end(repo, EVALUATOR, Act("crcr", self._now, "no demotion is waiting to be merged"))
            return
        held = downgrades.overrides.get(downgrades.overrides.key(repo, EVALUATOR))
        if held is None or not held.holds(self._now + RENEW_BEFORE):
            downgrades.apply(
                Override(
                    delivery_id=f"case-{case.id}",
                    repo=case.repo,
                    setter=EVALUATOR,
                    target=case.target,
                    act=Act("crcr", self._now, wording.hold_reason(case)),
                    since=self._now,
                    until=self._now + HOLD_FOR,
                )
            )

    def _tell(self, topic: str, subject: str, text: str) -> None:
        if topic not in self._papers.told:
            self._parts.tell_operators(subject, text)
            self._note(papers=replace(self._papers, told=(*self._papers.told, topic)))

    def _note(self, docket: Docket | None = None, papers: Papers | None = None) -> None:
        self._docket, self._papers = docket or self._docket, papers or self._papers
        self._store(docket=self._docket, papers=self._papers)

    def _store(self, **fields: object) -> None:
        def change(stored: Evaluation) -> Evaluation:
            if stored.work.claimed_until != self._evaluation.work.claimed_until:
                raise NotYet("another worker has taken this evaluation over", self._now)
            return replace(stored, **fields)

        self._parts.evaluations.update(self._parts.evaluations.key_of(self._evaluation), change)


def _branch_of(case: Case) -> str:
    return f"crcr/{re.sub('[^a-z0-9]+', '-', repo_key(case.repo))}-{case.target}-{case.id}"


def _digest_of(body: str) -> str:
    return digest(*body.split())
