"""Puts the relay, the sandbox and those who use them together."""

from crcr_sandbox import Sandbox
from tests.simulation import configuration
from tests.simulation.agenda import Agenda
from tests.simulation.deployment import Deployment
from tests.simulation.downstream import Downstream
from tests.simulation.facts import Facts
from tests.simulation.intruders import Intruders
from tests.simulation.network import Network
from tests.simulation.oracle import Oracle
from tests.simulation.outside import Outside
from tests.simulation.people import People

# What the relay gets to show a change on the gates, when nothing fails. Some of its work waits for the next sweep.
PROMPTLY = 75


class Stage:
    def __init__(self, story, chance):
        self.agenda = agenda = Agenda()
        self.sandbox = sandbox = Sandbox("example/framework", agenda.clock, threads=0)
        # Only its server stops: the relay reaches it within the process.
        sandbox.close()
        policy = configuration.policy(story.rules, story.policy)
        settings = sandbox.settings() | {"POLICY_URL": sandbox.publish_policy(policy)}
        if story.repos[0].on_buildkite:
            settings["CI_PROVIDERS_URL"] = sandbox.publish_providers(configuration.providers(story.repos[0]))
        settings |= sandbox.hud_settings() if story.has_hud else {}
        self.outside = outside = Outside(agenda, chance)
        repos, shows_failed_jobs_only = {repo.name: repo for repo in story.repos}, "job_checks" in story.policy
        self.facts = facts = Facts(repos, outside.invocations, shows_failed_jobs_only, story.has_hud)
        self.deployment = Deployment(settings, outside, agenda, chance)
        self.network = Network(sandbox, outside, agenda, chance)
        self.downstream = Downstream(sandbox, facts, agenda, story)
        self.people = People(sandbox, self.deployment, facts, agenda, story)
        self.intruders = Intruders(sandbox, self.deployment, self.downstream, facts, agenda, chance)
        sandbox.wire.send = self.deployment.request
        self.network.watchers.append(self.downstream.watch)
        self.oracle = Oracle(self)

    def look_at_gates(self, *, after, may_wait=()):
        """In a story without random faults, they must promptly show all that has happened `after` seconds from now."""
        yield after
        since = self.agenda.now
        yield PROMPTLY
        self.oracle.look_at_gates(since, may_wait)

    def leave_calls(self, calls, *, of):
        self.agenda.note(f"{calls} of the hour's {of} calls are left")
        limits = self.sandbox.world.limits
        limits.calls_per_hour = of
        limits.leave(self.sandbox.upstream.repo.installation.id, calls)
        self.outside.injected["the quota runs short"] += 1
        self.deployment.sweep()

    def set_the_clock_wrong(self, offset, *, seconds):
        """The relay's alone. GitHub, the issuers and the queues keep the true time."""
        self.agenda.note(f"the relay's clock is off by {offset} s for {seconds:.0f} s")
        self.outside.injected["the clock steps"] += 1
        self.facts.note_wrong_clock(offset, self.agenda.now, self.agenda.now + seconds)
        self.agenda.start(self.deployment.keep_wrong_time(offset, seconds))

    def uninstall(self, repo):
        self.agenda.note(f"the App is removed from {repo}")
        self.facts.uninstalled.add(repo)
        self.sandbox.world.uninstall(self.downstream.systems[repo].backend.repo)

    def rename(self, repo, name):
        self.agenda.note(f"{repo.name} is renamed {name}")
        renamed = self.downstream.systems[repo.name].backend.repo
        self.sandbox.world.rename(renamed, name)
        return renamed

    def delete_checks(self, pull):
        self.agenda.note(f"GitHub deletes the checks on {pull.head_sha}")
        self.facts.deleted_checks[pull.head_sha] = set(pull.checks)
        pull.delete_checks()

    def get(self, path, *, as_maintainer=False):
        reply = self.deployment.request("GET", path, self.people.maintainer if as_maintainer else {}, b"")
        assert reply.status == 200, f"GET {path} was answered {reply.status} {reply.json}"
        return reply.json
