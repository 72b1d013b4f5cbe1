"""Judges the four promises from outside: by the facts, the sandbox and the public API. It imports none of the relay."""

from typing import NamedTuple
from urllib.parse import quote

from tests.simulation.oracle import callers, checks, events, gate, hud, results


class Violation(NamedTuple):
    promise: int
    text: str

    def __str__(self):
        return f"BROKEN promise {self.promise}: {self.text}"


class Oracle:
    def __init__(self, stage):
        self.passes = 0
        self._stage = stage
        self._early_passes = []
        stage.network.watchers.append(self._watch_checks)

    def judge(self):
        stage = self._stage
        facts, now, upstream = stage.facts, stage.agenda.now, stage.sandbox.upstream
        stage.deployment.sweep()
        repos = {row["repo"]: row for row in stage.get("/api/v1/repos")["repos"]}
        rows = [row for repo in repos.values() for row in self._jobs_of(repo)]
        stored = results.Stored(facts, rows)
        found = {
            1: [
                *events.missing(facts, self._given_up()),
                *events.not_caught_up(facts, now),
                *events.repeated(facts),
                *events.out_of_order(facts),
            ],
            2: [
                *results.lost(facts, stored),
                *results.untrue(stored),
                *checks.wrong(facts, stored, upstream, now),
                *(hud.wrong(facts, stored, stage.sandbox.world.hud_rows) if stage.has_hud else ()),
                *facts.wrongly_refused,
                *(f"{each.about} failed without a fault" for each in stage.deployment.failed_unprovoked),
            ],
            3: [*self._early_passes, *checks.left_pending(facts, upstream), *gate.wrong(facts, stored, now)],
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

    def _watch_checks(self, path, body, reply, invocation):
        if "/check-runs" not in path:
            return
        check, agenda = reply.json, self._stage.agenda
        agenda.note(f"check {check['id']} {check['name']} on {check['head_sha']}: {check['conclusion'] or 'pending'}")
        if check["name"] == gate.NAME and body.get("conclusion") in gate.PASSING:
            self.passes += 1
            for text in gate.early(self._stage.facts, check["head_sha"], invocation.began_at, agenda.now):
                agenda.note(f"TOO EARLY: {text}")
                self._early_passes.append(text)
