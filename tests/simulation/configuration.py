"""The allowlist, the policy and the provider file of a story. JSON is YAML, and is quicker to write."""

import json
import uuid

from crcr_sandbox.buildkite import ORGANIZATION
from tests.simulation.facts import TIMEOUT
from tests.simulation.repos import FILTERS

PIPELINE = str(uuid.UUID(int=2))


def allowlist(repos, at_l2=None):
    """`at_l2` names a repo that is listed there for now, whatever its own level."""
    levels = {}
    for repo in repos:
        events = ["pull_request" if repo.wants_pull_requests else "nightly"]
        entry = {repo.names[-1]: {"oncalls": ["ana"], "events": events}}
        level = "L2" if repo.name == at_l2 else repo.level
        if level == "L3":
            levels.setdefault(level, {})[repo.device] = entry
        else:
            levels.setdefault(level, []).append(entry)
    return json.dumps(levels).encode()


def policy(rules, general):
    entries = {
        name: {
            "required_workflows": each.required,
            "filters": {each.filter: FILTERS[each.filter]} if each.filter else {},
        }
        for name, each in rules.items()
    }
    return json.dumps({"timeout": f"{TIMEOUT}s", "repos": entries} | general).encode()


def providers(repo):
    return json.dumps({"providers": {"buildkite": {"repo_map": {f"{ORGANIZATION}/{PIPELINE}": repo.name}}}}).encode()
