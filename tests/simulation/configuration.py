"""The allowlist and the policy of a story."""

import yaml

from tests.simulation.facts import TIMEOUT


def allowlist(repos, at_l2=None):
    """`at_l2` names a repo that is listed there for now, whatever its own level."""
    levels = {}
    for repo in repos:
        entry = {repo.name: {"oncalls": ["ana"], "events": ["pull_request" if repo.wants_pull_requests else "nightly"]}}
        level = "L2" if repo.name == at_l2 else repo.level
        if level == "L3":
            levels.setdefault(level, {})[repo.device] = entry
        else:
            levels.setdefault(level, []).append(entry)
    return yaml.safe_dump(levels).encode()


def policy(repos):
    entries = {repo.name: {"required_workflows": list(repo.workflows)} for repo in repos if repo.level == "L4"}
    for repo in repos:
        if not repo.takes_drafts:
            entries[repo.name]["filters"] = {"drafts": False}
    return yaml.safe_dump({"timeout": f"{TIMEOUT}s", "repos": entries}).encode()
