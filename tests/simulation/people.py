"""What contributors and maintainers do. Whoever gets no answer from the relay tries again until they do."""

import json
import math

from tests.simulation import configuration
from tests.simulation.facts import Downgrade, Event

RETRY = 20


class People:
    def __init__(self, sandbox, deployment, facts, agenda):
        self._sandbox, self._deployment = sandbox, deployment
        self._facts, self._agenda = facts, agenda
        self._wire = sandbox.wire
        self.upstream = sandbox.upstream
        self.maintainer = {"Authorization": f"Bearer {sandbox.sign_in('mia', 'maintain')}"}
        self.busy = 0
        self._time_at_l2 = None

    def do(self, what, action, delays=(0,)):
        """Does something on GitHub, which sends a copy of its webhook after each delay."""
        with self.upstream.holding_webhooks() as held:
            outcome = action()
        (delivery,) = held
        self._agenda.note(f"{what}: {delivery.id}")
        event = Event(id=delivery.id, payload=delivery.payload)
        self._facts.events.append(event)
        for delay in delays:
            self._start(self._deliver(delivery, event), delay)
        return outcome

    def open_pr(self, labels=(), delays=(0,), *, draft=False):
        what = f"open a {'draft' if draft else 'pull request'} with {list(labels)}"
        pull = self.do(what, lambda: self.upstream.open_pr(labels, draft=draft), delays)
        self._facts.pulls.append(pull)
        return pull

    def tag_for_trunk(self, pull):
        delivery = self.upstream.push(f"refs/tags/ciflow/trunk/{pull.number}", commits=0)
        delivery.body = json.dumps(delivery.payload | {"after": pull.head_sha}).encode()

    def downgrade(self, repo, level, *, seconds, restore_after=None):
        """Of all repos, if `repo` is None. No repo may be named in two."""
        self._start(self._downgrade(repo, level, seconds, restore_after))

    def write_allowlist(self, *, at_l2):
        self._sandbox.publish_allowlist(configuration.allowlist(self._facts.repos.values(), at_l2))
        if at_l2:
            self._time_at_l2 = Downgrade(at_l2, "L2", self._agenda.now, math.inf)
            self._facts.downgrades.append(self._time_at_l2)

    def demote(self, repo):
        self.write_allowlist(at_l2=repo)
        self._start(self._await_level(repo, "L2"))

    def promote(self):
        """The repo that has been at L2, to its own level."""

        def promotion():
            repo = self._facts.repos[self._time_at_l2.repo]
            self.write_allowlist(at_l2=None)
            yield from self._await_level(repo.name, repo.level)
            self._time_at_l2.until = self._agenda.now

        self._start(promotion())

    def _await_level(self, repo, level):
        self._agenda.note(f"the allowlist moves {repo} to {level}")
        while True:
            self._deployment.sweep()
            shown = self._wire.send("GET", "/api/v1/repos", {}, b"").json.get("repos", [])
            if any((row["repo"], row["formal_level"]) == (repo, level) for row in shown):
                return
            yield RETRY

    def _start(self, actor, after=0):
        def counted():
            yield from actor
            self.busy -= 1

        self.busy += 1
        self._agenda.start(counted(), after)

    def _deliver(self, delivery, event):
        event.first_sent_at = min(event.first_sent_at, self._agenda.now)
        while True:
            self._agenda.note(f"webhook {delivery.id}")
            if self._is_answered(self.upstream.deliver(delivery), 202):
                event.acknowledged_at = min(event.acknowledged_at, self._agenda.now)
                return
            yield RETRY

    def _downgrade(self, repo, level, seconds, restore_after):
        path = f"/api/v1/repos/{repo}/override" if repo else "/api/v1/override"
        body = json.dumps({"level": level, "ttl_seconds": seconds, "reason": "runners are down"}).encode()
        downgrade = Downgrade(repo, level, self._agenda.now, math.inf)
        self._facts.downgrades.append(downgrade)
        self._agenda.note(f"downgrade {repo or 'all'} to {level} for {seconds} s")
        while not self._is_answered(self._wire.send("PUT", path, self.maintainer, body), 200):
            yield RETRY
        downgrade.until = self._agenda.now + seconds
        if restore_after is not None:
            yield restore_after
            while not self._is_answered(self._wire.send("DELETE", path, self.maintainer, b""), 200):
                yield RETRY
            downgrade.until = min(downgrade.until, self._agenda.now)

    def _is_answered(self, reply, expected):
        if reply.status < 500 and reply.status != expected:
            self._facts.wrongly_refused.append(f"a request was answered {reply.status} {reply.json}")
        return reply.status < 500
