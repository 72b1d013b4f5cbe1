"""Puts the relay, the sandbox and those who use them together."""

from crcr_cli.sandbox import Sandbox
from tests.simulation import configuration
from tests.simulation.agenda import Agenda
from tests.simulation.deployment import Deployment
from tests.simulation.downstream import Downstream
from tests.simulation.facts import Facts
from tests.simulation.intruders import Intruders
from tests.simulation.network import Network
from tests.simulation.outside import Outside
from tests.simulation.people import People


class Stage:
    def __init__(self, story, chance):
        self.agenda = agenda = Agenda()
        self.sandbox = sandbox = Sandbox("example/framework", agenda.clock, threads=0)
        # Only its server stops: the relay reaches it within the process.
        sandbox.close()
        settings = sandbox.settings() | {"POLICY_URL": sandbox.publish_policy(configuration.policy(story.repos))}
        self.has_hud = story.has_hud
        settings |= sandbox.hud_settings() if story.has_hud else {}
        self.outside = outside = Outside(agenda, chance)
        self.facts = facts = Facts({repo.name: repo for repo in story.repos}, outside.invocations)
        self.deployment = Deployment(settings, outside, agenda, chance)
        self.network = Network(sandbox, outside, agenda, chance)
        self.downstream = Downstream(sandbox, facts, agenda, story.plan)
        self.people = People(sandbox, self.deployment, facts, agenda)
        self.people.write_allowlist(at_l2=story.to_be_promoted)
        self.intruders = Intruders(sandbox, self.deployment, facts, agenda, chance)
        sandbox.wire.send = self.deployment.request
        self.network.watchers.append(self.downstream.watch)

    def uninstall(self, repo):
        self.agenda.note(f"the App is removed from {repo}")
        self.facts.uninstalled.add(repo)
        self.sandbox.world.uninstall(self.downstream.backends[repo].repo)

    def get(self, path, *, as_maintainer=False):
        reply = self.deployment.request("GET", path, self.people.maintainer if as_maintainer else {}, b"")
        assert reply.status == 200, f"GET {path} was answered {reply.status} {reply.json}"
        return reply.json
