"""The callback function's service."""

from crcr.app.parts import Parts
from crcr.callbacks.attach_verdicts import AttachVerdicts
from crcr.callbacks.receive import Record
from crcr.callbacks.store_report import StoreReport
from crcr.providers.buildkite import Buildkite
from crcr.providers.github_actions import GitHubActions
from crcr.providers.tokens import Provider, Tokens
from crcr.repos.identify_caller import Recognise
from crcr.results.store import Counters
from crcr.storage.tables import TableName


def record(p: Parts) -> Record:
    providers: list[Provider] = [
        GitHubActions(p.settings.oidc_issuer),
        Buildkite(p.settings.buildkite_issuer, p.configurations),
    ]
    counters = Counters(p.table(TableName.JOBS))
    return Record(
        Tokens(providers, p.settings.oidc_audience, p.clock).check_signature,
        Recognise(p.configurations, p.pins),
        StoreReport(
            p.configurations, p.events, p.dispatches, p.jobs, p.runs, p.builds, p.directory, counters, p.nudges, p.clock
        ),
        AttachVerdicts(p.dispatches, p.directory, p.jobs, p.nudges, p.clock),
        p.configurations,
        counters,
        p.invalid_callbacks,
        p.turned_away,
        p.clock,
    )
