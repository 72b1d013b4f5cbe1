"""Judges the four promises from outside: by the facts, the sandbox and the public API. It imports none of the relay."""

from collections import Counter
from typing import NamedTuple
from urllib.parse import quote

from tests.simulation.agenda import MINUTE
from tests.simulation.facts import PASSING
from tests.simulation.model.moment import Moment
from tests.simulation.oracle import callers, checks, events, gate, hud, results


class Violation(NamedTuple):
    promise: int
    text: str

    def __str__(self):
        return f"BROKEN promise {self.promise}: {self.text}"


class Oracle:
    def __init__(self, stage):
        self.totals = Counter({"passes of a gate": 0, "gates judged": 0, "of those, with one right answer": 0})
        self._stage = stage
        self._wrong_gates = []
        self._last_writes = {}
        stage.network.watchers.append(self._watch_checks)

    def last_write_on(self, head):
        return self._last_writes.get(head, self._stage.agenda.now)

    def look_at_gates(self, since, may_wait):
        stage = self._stage
        stage.facts.settle(since)
        self._judge_gates(Moment(stage.facts, since, stage.agenda.now), may_wait)

    def judge(self):
        stage = self._stage
        facts, now, upstream = stage.facts, stage.agenda.now, stage.sandbox.upstream
        facts.settle(now - 5 * MINUTE)
        moment = Moment(facts, now - 5 * MINUTE, now, is_calm=True)
        self._judge_gates(moment)
        stage.deployment.sweep()
        repos = {row["repo"]: row for row in stage.get("/api/v1/repos")["repos"]}
        rows = [row for repo in repos.values() for row in self._jobs_of(repo)]
        stored = results.Stored(facts, rows)
        found = {
            1: [
                *events.missing(facts, self._given_up()),
                *events.not_caught_up(moment),
                *events.repeated(facts),
                *events.out_of_order(facts),
            ],
            2: [
                *results.lost(facts, stored),
                *results.untrue(stored),
                *checks.wrong(moment, upstream),
                *(hud.wrong(stored, stage.sandbox.world.hud_rows) if facts.has_hud else ()),
                *facts.wrongly_refused,
                *(f"{each.about} failed without a fault" for each in stage.deployment.failed_unprovoked),
            ],
            3: [*self._wrong_gates, *checks.left_pending(facts, upstream)],
            4: [
                *callers.let_in(facts),
                *callers.unentitled_jobs(stored),
                *callers.unentitled_dispatches(facts),
                *callers.changed_levels(facts, repos, stage.get("/api/v1/history")["changes"], now),
            ],
        }
        return [Violation(promise, text) for promise, texts in found.items() for text in texts]

    def _jobs_of(self, repo):
        is_hidden = "L1" in (repo["formal_level"], *(override["level"] for override in repo["overrides"]))
        return self._stage.get(f"/api/v1/repos/{repo['repo']}/jobs?limit=500", as_maintainer=is_hidden)["jobs"]

    def _given_up(self):
        rows, query = [], ""
        while True:
            page = self._stage.get(f"/api/v1/given-up{query}", as_maintainer=True)
            rows += page["work"]
            if not page["next"]:
                return rows
            query = f"?cursor={quote(page['next'])}"

    def _watch_checks(self, path, body, check, invocation):
        if "/check-runs" not in path:
            return
        agenda = self._stage.agenda
        self._last_writes[check["head_sha"]] = agenda.now
        state = f"{check['conclusion'] or 'pending'} ({check['output']['title']})"
        agenda.note(f"check {check['id']} {check['name']} on {check['head_sha']}: {state}")
        if check["name"] == gate.NAME and body.get("conclusion") in PASSING:
            self.totals["passes of a gate"] += 1
            self._note(gate.early(Moment(self._stage.facts, invocation.began_at, agenda.now), check["head_sha"]))

    def _judge_gates(self, moment, may_wait=()):
        for head, shown, allowed in gate.judged(moment, may_wait):
            self.totals.update({"gates judged": 1, "of those, with one right answer": int(len(allowed) == 1)})
            if shown not in allowed:
                self._note([f"the gate on {head} shows {shown}, not {' or '.join(sorted(allowed))}"])

    def _note(self, wrong_gates):
        for text in wrong_gates:
            self._stage.agenda.note(f"WRONG: {text}")
            self._wrong_gates.append(text)
