"""Waives one backend on one head of one pull request."""

from collections.abc import Callable
from dataclasses import dataclass

from crcr.config.store import Configurations
from crcr.core.errors import Forbidden, Malformed, NotFound, Stale, UnseenPullRequest
from crcr.core.level import Level
from crcr.core.log import logger
from crcr.core.repo_names import repo_key
from crcr.history.model import Act
from crcr.pulls.model import PullRequest
from crcr.pulls.store import PullRequests
from crcr.tasks.enqueue import TaskQueue


@dataclass(frozen=True)
class Waivers:
    pulls: PullRequests
    configurations: Configurations
    tasks: TaskQueue

    def grant(self, number: int, repo: str, act: Act, head_sha: str | None) -> PullRequest:
        """`head_sha`, which may be cut short, is the head that the maintainer looked at."""
        rules = self.configurations.current()
        backend = rules.allowlist.require(repo)
        if not rules.policy.allow_waivers:
            raise Forbidden("the policy does not allow waivers")
        if backend.level < Level.L3:
            raise Malformed(f"{backend.repo} is at {backend.level}, so it has no check to waive")

        def waived(pull: PullRequest) -> PullRequest:
            if pull.snapshot is None or not pull.snapshot.is_open:
                raise Stale(f"pull request {number} is not open")
            if not pull.snapshot.head_sha.startswith(head_sha or ""):
                raise Stale(f"pull request {number} has moved on to {pull.snapshot.head_sha[:10]}")
            return pull.waived(backend.repo, act)

        pull = self._change(number, waived)
        logger.info("Waived", pr_number=number, repo=backend.repo, by=act.by)
        return pull

    def withdraw(self, number: int, repo: str, act: Act) -> PullRequest:
        def unwaived(pull: PullRequest) -> PullRequest:
            if repo_key(repo) not in pull.head.waivers:
                raise NotFound(f"that repo is not waived on the head of pull request {number}")
            return pull.unwaived(repo, act)

        return self._change(number, unwaived)

    def _change(self, number: int, change: Callable[[PullRequest], PullRequest]) -> PullRequest:
        pull = self.pulls.update(self.pulls.key(number), change)
        if pull is None:
            raise UnseenPullRequest(number)
        self.tasks.enqueue(self.pulls, [pull])
        return pull
