"""Starts, changes and clears temporary downgrades."""

import uuid
from dataclasses import dataclass

from crcr.config.model import Rules
from crcr.config.store import Configurations
from crcr.core.clock import Clock
from crcr.core.errors import Malformed, MissingField, NotFound
from crcr.core.level import DOWNGRADE_LEVELS, Level
from crcr.core.log import logger
from crcr.core.repo_names import is_same_repo
from crcr.core.times import duration
from crcr.github.quota import UpstreamQuota
from crcr.history.model import ALL_REPOS, Act
from crcr.levels.overrides import EVALUATOR, MAINTAINER, Override
from crcr.levels.store import Overrides
from crcr.tasks.enqueue import TaskQueue


@dataclass(frozen=True)
class Downgrades:
    overrides: Overrides
    configurations: Configurations
    tasks: TaskQueue
    quota: UpstreamQuota
    clock: Clock

    def plan(self, repo: str, by: str, target: Level | None, seconds: float | None, reason: str | None) -> Override:
        """Stores nothing. A downgrade that holds already supplies the level and the reason if they are left out."""
        rules, now = self.configurations.current(), self.clock()
        name = repo if repo == ALL_REPOS else rules.allowlist.require(repo).repo
        earlier = self.overrides.get(self.overrides.key(name))
        if earlier and earlier.holds(now):
            target, reason = target or earlier.target, reason or earlier.act.reason
        if not reason:
            raise MissingField("reason", "it is shown on every pull request that the downgrade frees")
        formal = rules.allowlist.level_of(name)
        target = target or Level.L2
        if formal and not target < formal:
            lower = ", ".join(each for each in reversed(DOWNGRADE_LEVELS) if each < formal)
            fix = "it can only be paused" if lower == Level.PAUSED else f"the level must be one of {lower}"
            raise Malformed(f"{name} is at {formal}, so {target} is no downgrade: {fix}")
        return Override(
            delivery_id=f"override-{uuid.uuid4()}",
            repo=name,
            setter=MAINTAINER,
            target=target,
            act=Act(by, now, reason),
            since=now,
            until=now + _lasting(seconds, rules),
        )

    def apply(self, override: Override) -> Override:
        formal = self.configurations.current().allowlist.level_of(override.repo)
        if override.setter != EVALUATOR:
            # Only a person's downgrade may use the reserve.
            self.quota.open_reserve()
        stored = self.overrides.upsert(self.overrides.key_of(override), lambda old: override.replacing(old, formal))
        self.tasks.enqueue(self.overrides, [stored])
        logger.info("Downgraded", delivery_id=stored.delivery_id, repo=stored.repo, to=stored.target, by=stored.act.by)
        return stored

    def extend(self, repo: str, by: str, seconds: float | None, *, shown_end: str) -> None:
        """Only from the end that the maintainer was shown, so that a form that is sent twice extends once."""
        held, now = self.overrides.get(self.overrides.key(repo)), self.clock()
        if held is None or not held.holds(now):
            raise NotFound("that downgrade has ended; start a new one")
        if shown_end == str(int(held.until)):
            more = seconds or self.configurations.current().policy.downgrades.default
            self.apply(self.plan(held.repo, by, None, held.until - now + more, None))

    def clear(self, repo: str, by: str, reason: str | None) -> bool:
        """Ends what maintainers have set for just this repo, or for all. False if there was nothing."""
        act = Act(by, self.clock(), reason or "restored early")
        own = [each for each in self.overrides.all() if is_same_repo(each.repo, repo) and each.setter != EVALUATOR]
        ended = [self.end(repo, override.setter, act) for override in own]
        if not any(ended) and repo != ALL_REPOS:
            self.configurations.current().allowlist.require(repo)
        return any(ended)

    def end(self, repo: str, setter: str, act: Act) -> bool:
        key = self.overrides.key(repo, setter)
        held = self.overrides.get(key)
        if held is None or not held.holds(act.at):
            return False
        formal = self.configurations.current().allowlist.level_of(repo)
        self.tasks.mark(self.overrides, key, lambda stored: stored.cleared(act, formal))
        logger.info("Restored", delivery_id=held.delivery_id, repo=held.repo, by=act.by)
        return True


def _lasting(seconds: float | None, rules: Rules) -> float:
    limits = rules.policy.downgrades
    if seconds is not None and seconds > limits.longest:
        raise Malformed(f"a downgrade may last {duration(limits.longest)} at most, not {duration(seconds)}")
    return seconds or limits.default
