"""What contributors and maintainers do. Whoever gets no answer from the relay tries again until they do."""

import json
import math
from dataclasses import replace

from crcr_sandbox.upstream import PullRequest
from crcr_sandbox.world import Pull
from tests.simulation import configuration
from tests.simulation.facts import Downgrade, Event, Policy, PullState, Waiver

RETRY = 20
# Within which an edit of the allowlist must be loaded, with and without random faults.
MOST_SWEEPS, PROMPT_SWEEPS = 200, 4


class People:
    def __init__(self, sandbox, deployment, facts, agenda, story):
        self._sandbox, self._deployment = sandbox, deployment
        self._facts, self._agenda, self._story = facts, agenda, story
        self._wire = sandbox.wire
        self.upstream = sandbox.upstream
        self.maintainer = {"Authorization": f"Bearer {sandbox.sign_in('mia', 'maintain')}"}
        self.busy = 0
        self._time_at_l2 = None
        if story.to_be_promoted:
            self._time_at_l2 = Downgrade(
                story.to_be_promoted, "L2", -math.inf, surely_since=-math.inf, is_in_the_allowlist=True
            )
            facts.downgrades.append(self._time_at_l2)
        self._write_allowlist()
        # A relay does nothing before it has a policy.
        facts.policies.append(Policy(-math.inf, -math.inf, -math.inf, rules=story.rules))

    def do(self, what, action, delays=(0,)):
        """Does something on GitHub, which sends a copy of its webhook after each delay."""
        with self.upstream.holding_webhooks() as held:
            outcome = action()
        (delivery,) = held
        payload = delivery.payload
        pull = self._state_of(payload["number"]) if "number" in payload else None
        self._agenda.note(f"{what}: {delivery.id}" + (f" at {pull.head}" if pull else ""))
        event = Event(id=delivery.id, payload=payload, happened_at=self._agenda.now, pull=pull)
        self._facts.events.append(event)
        for delay in delays:
            self._start(self._deliver(delivery, event), delay)
        return outcome

    def open_pr(self, labels=(), delays=(0,), *, head=None, **details):
        """`details` are fields of the sandbox's `Pull`."""
        repo = self.upstream.repo
        state = Pull(repo.next_number(), head or self.upstream.new_commit(), self._agenda.now, [*labels], **details)
        repo.pulls[state.number] = state
        what = f"#{state.number} is opened with {state.labels} {details}"
        pull = self.do(what, lambda: PullRequest(self.upstream, state), delays)
        self._facts.pulls.append(pull)
        return pull

    def tag_for_trunk(self, pull):
        delivery = self.upstream.push(f"refs/tags/ciflow/trunk/{pull.number}", commits=0)
        delivery.body = json.dumps(delivery.payload | {"after": pull.head_sha}).encode()

    def downgrade(self, repo, level, *, seconds, restore_after=None):
        """Of all repos, if `repo` is None. No repo may be named in two."""
        self._start(self._downgrade(repo, level, seconds, restore_after))

    def waive(self, pull, repo, *, withdraw_after=None):
        """No repo may be waived twice on one pull request."""
        self._start(self._waive(Waiver(number=pull.number, head=pull.head_sha, repo=repo), withdraw_after))

    def demote(self, repo):
        def demotion():
            yield from self._await_level(repo, "L2")
            self._time_at_l2.surely_since = self._agenda.now

        self._time_at_l2 = Downgrade(repo, "L2", self._agenda.now, is_in_the_allowlist=True)
        self._facts.downgrades.append(self._time_at_l2)
        self._write_allowlist()
        self._start(demotion())

    def promote(self):
        """The repo that has been at L2, to its own level."""

        def promotion():
            yield from self._await_level(held.repo, self._facts.repos[held.repo].level)
            held.until = self._agenda.now

        held, self._time_at_l2 = self._time_at_l2, None
        held.surely_until = self._agenda.now
        self._write_allowlist()
        self._start(promotion())

    def list_under(self, repo, name):
        self._agenda.note(f"the allowlist calls {repo.name} {name}")
        repo.later_names.append(name)
        self._write_allowlist()
        self._start(self._await_level(repo.name, None))

    def edit_policy(self, repo, **changes):
        rules = self._facts.policies[-1].rules
        rules = rules | {repo.name: replace(rules[repo.name], **changes)}
        self._agenda.note(f"the policy gives {repo.name} {rules[repo.name]}")
        self._sandbox.publish_policy(configuration.policy(rules, self._story.policy))
        self._facts.policies.append(Policy(self._agenda.now, self._agenda.now, rules=rules))
        # A sweep that comes right after another leaves the files alone.
        for seconds in 0, RETRY:
            self._agenda.after(seconds, self._deployment.sweep)

    def _state_of(self, number):
        pull = self.upstream.repo.pulls[number]
        is_open = pull.state == "open"
        return PullState(number, pull.head_sha, is_open, pull.base_ref, pull.draft, (*pull.labels,), (*pull.files,))

    def _write_allowlist(self):
        at_l2 = self._time_at_l2 and self._time_at_l2.repo
        self._sandbox.publish_allowlist(configuration.allowlist(self._facts.repos.values(), at_l2))

    def _await_level(self, repo, level):
        """Until it is shown under its latest name, and at that level if one is given."""
        self._agenda.note(f"the allowlist has {repo} at {level or 'the same level'}")
        for _ in range(MOST_SWEEPS if self._story.has_faults else PROMPT_SWEEPS):
            self._deployment.sweep()
            shown = self._wire.send("GET", "/api/v1/repos", {}, b"").json.get("repos", [])
            name = self._facts.repos[repo].names[-1]
            if any(row["repo"] == name and level in (None, row["formal_level"]) for row in shown):
                return
            yield RETRY
        self._facts.wrongly_refused.append(f"the allowlist's edit of {repo} was not loaded")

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
            if self._is_answered(self.upstream.deliver(delivery), *([202] if event.is_relayed else [200, 202])):
                event.acknowledged_at = min(event.acknowledged_at, self._agenda.now)
                return
            yield RETRY

    def _downgrade(self, repo, level, seconds, restore_after):
        path = "/api/v1/repos/{repo}/override" if repo else "/api/v1/override"
        downgrade = Downgrade(repo, level, self._agenda.now, surely_until=self._agenda.now + seconds)
        self._facts.downgrades.append(downgrade)
        self._agenda.note(f"downgrade {repo or 'all'} to {level} for {seconds} s")
        yield from self._ask("PUT", path, repo, {"level": level, "ttl_seconds": seconds, "reason": "outage"}, 200)
        downgrade.surely_since, downgrade.until = self._agenda.now, self._agenda.now + seconds
        if restore_after is not None:
            yield restore_after
            downgrade.surely_until = min(downgrade.surely_until, self._agenda.now)
            yield from self._ask("DELETE", path, repo, {}, 200)
            downgrade.until = min(downgrade.until, self._agenda.now)

    def _waive(self, waiver, withdraw_after):
        path = f"/api/v1/pulls/{waiver.number}/waivers/{{repo}}"
        waiver.first_sent_at = self._agenda.now
        self._facts.waivers.append(waiver)
        # The relay may not have heard of the pull request yet, or of its head, and the repo may have no check on it.
        body = {"reason": "fails on main too", "head_sha": waiver.head}
        if (yield from self._ask("PUT", path, waiver.repo, body, 200, 400, 404, 409)) == 200:
            waiver.acknowledged_at = self._agenda.now
            if withdraw_after is not None:
                yield withdraw_after
                waiver.withdrawal.first_sent_at = self._agenda.now
                if (yield from self._ask("DELETE", path, waiver.repo, {}, 200, 404, 409)) == 200:
                    waiver.withdrawal.acknowledged_at = self._agenda.now

    def _ask(self, method, path, repo, body, *expected):
        while True:
            # The relay may or may not have loaded the allowlist that has a repo's new name.
            for name in self._names_as_they_come(repo) if repo else [None]:
                reply = self._wire.send(method, path.format(repo=name), self.maintainer, json.dumps(body).encode())
                if reply.status != 404:
                    break
            if self._is_answered(reply, *expected):
                return reply.status
            yield RETRY

    def _names_as_they_come(self, repo):
        """It can be renamed in the middle of a request."""
        listed = self._facts.repos[repo]
        yield listed.name
        yield from listed.later_names

    def _is_answered(self, reply, *expected):
        if reply.status < 500 and reply.status not in expected:
            self._facts.wrongly_refused.append(f"a request was answered {reply.status} {reply.json}")
        return reply.status < 500
