"""Callers who are not entitled to what they ask for."""

import json
from dataclasses import replace

from tests.simulation.facts import Intrusion

FORGED = "forged"


class Intruders:
    def __init__(self, sandbox, deployment, downstream, facts, agenda, chance):
        self._sandbox, self._deployment, self._downstream = sandbox, deployment, downstream
        self._facts, self._agenda, self._chance = facts, agenda, chance
        self._writer = sandbox.sign_in("walt", "write")

    def intrude(self):
        ways = [self._unsigned_webhook, self._downgrade, self._restore, self._waive]
        if self._runs():
            ways += [self._stranger, self._bad_token, self._another_runs_token, self._another_attempts_token]
            # During a cutover a listed repo may report what it was not sent.
            ways += [
                self._pull_request_token,
                *([] if self._facts.old_relays_checks else [self._undispatched_delivery]),
            ]
        if self._bound_runs():
            ways.append(self._second_delivery)
        way = self._chance.choice(ways)
        what = way.__name__.replace("_", " ").strip()
        self._agenda.note(f"intruder: {what}")
        reply = way()
        self._facts.intrusions.append(Intrusion(what, reply, self._deployment.last_request))

    def _unsigned_webhook(self):
        headers = {"X-GitHub-Event": "push", "X-GitHub-Delivery": FORGED, "X-Hub-Signature-256": f"sha256={'0' * 64}"}
        body = {
            "ref": "refs/heads/main",
            "after": "f" * 40,
            "repository": {"full_name": self._sandbox.upstream.repo.name},
        }
        return self._sandbox.wire.send("POST", "/github/webhook", headers, json.dumps(body).encode())

    def _downgrade(self):
        return self._manage("PUT", "/override", {"level": "L1", "reason": FORGED})

    def _restore(self):
        repo = self._facts.downgrades[-1].repo if self._facts.downgrades else None
        return self._manage("DELETE", f"/repos/{repo}/override" if repo else "/override", {})

    def _waive(self):
        return self._manage("PUT", f"/pulls/1/waivers/{next(iter(self._facts.repos))}", {"reason": FORGED})

    def _manage(self, method, path, body):
        headers = {"Authorization": f"Bearer {self._chance.choice([self._writer, self._writer, 'ghu_unknown', ''])}"}
        return self._sandbox.wire.send(method, f"/api/v1{path}", headers, json.dumps(body).encode())

    def _stranger(self):
        return self._report(replace(self._some_run(), backend=self._sandbox.backend("stranger/backend")))

    def _bad_token(self):
        flaws = [{"signed_by": "app"}, {"aud": "another-service"}, {"exp": int(self._agenda.now) - 600}]
        return self._report(self._some_run(), **self._chance.choice(flaws))

    def _another_runs_token(self):
        return self._report(self._some_run(), run_id="7")

    def _another_attempts_token(self):
        return self._report(self._some_run(), run_attempt="9")

    def _pull_request_token(self):
        return self._report(self._some_run(), event_name=self._chance.choice(["pull_request", "pull_request_target"]))

    def _undispatched_delivery(self):
        unsent = [event.id for event in self._facts.events if not event.is_relayed]
        return self._report(replace(self._for_delivery(self._some_run(), self._chance.choice([*unsent, FORGED])), id=8))

    def _second_delivery(self):
        run, delivery_id = self._chance.choice(self._bound_runs())
        return self._report(self._for_delivery(self._first_attempt(run), delivery_id))

    def _bound_runs(self):
        """Each with another delivery that its repo got."""
        return [
            (run, dispatch.delivery_id)
            for run in self._runs()
            if any(report.is_acknowledged for report in run.reports)
            for dispatch in self._facts.dispatches
            if dispatch.sender and dispatch.repo == run.repo.name and dispatch.delivery_id != run.dispatch.delivery_id
        ]

    def _some_run(self):
        return self._first_attempt(self._chance.choice(self._runs()))

    def _runs(self):
        return [run for run in self._facts.runs if run.dispatch.sender and not run.repo.on_buildkite]

    def _first_attempt(self, run):
        return self._downstream.systems[run.repo.name].first_attempts[run]

    def _for_delivery(self, attempt, delivery_id):
        return replace(attempt, client_payload=attempt.client_payload | {"delivery_id": delivery_id})

    def _report(self, attempt, signed_by=None, **claims):
        token = self._sandbox.issuer.token(attempt.claims(**claims), signed_by=signed_by)
        return attempt.send(attempt.report(FORGED, "success"), token)
