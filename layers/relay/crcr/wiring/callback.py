"""The callback function's service."""

from crcr.adapters.oidc.buildkite import Buildkite
from crcr.adapters.oidc.github_actions import GitHubActions
from crcr.adapters.oidc.tokens import Provider, Tokens
from crcr.ports.tables import TableName
from crcr.services.attach import AttachVerdicts
from crcr.services.recognise import Recognise
from crcr.services.record import Record
from crcr.services.store_report import StoreReport
from crcr.stores.jobs import Counters
from crcr.wiring.parts import Parts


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
