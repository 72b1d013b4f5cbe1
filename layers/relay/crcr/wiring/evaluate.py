"""The evaluate function's step."""

from typing import Any

from crcr.adapters.github.config_file import GitHubFile
from crcr.adapters.github.office import GitHubOffice
from crcr.services.downgrade import Downgrades
from crcr.services.evaluate import EvaluateRepo
from crcr.services.pursue import Pursue
from crcr.services.worker import Step
from crcr.settings import BlobUrl
from crcr.wiring.parts import Parts


def steps(p: Parts) -> tuple[Step[Any], ...]:
    source, upstream = p.settings.allowlist_source, p.settings.upstream_repo
    if isinstance(source, BlobUrl):
        office = GitHubOffice(p.installations, source.repo, GitHubFile(source, p.installations, upstream))
    else:
        office = GitHubOffice(p.installations, upstream, None)
    downgrades = Downgrades(p.overrides, p.configurations, p.nudges, p.clock)
    pursue = Pursue(p.evaluations, office, downgrades, p.tell_operators, p.clock)
    stores = p.evaluations, p.scorecards, p.configurations, p.history, p.incidents, p.ledger, p.invalid_callbacks
    return (EvaluateRepo(*stores, pursue, p.tell_operators, p.clock),)
