"""Whether this relay is set up to take over: its HUD, its files and its history."""

import time
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from crcr.config.policy import GateMode, Mode, Policy
from crcr.core.errors import HudError
from crcr.core.settings import HUD_KEY, Settings
from crcr.core.times import duration, for_people
from crcr.diagnostics.checkups import Checkup, Condition
from crcr.hud.client import HudClient
from crcr.providers.pipelines import Pipelines
from crcr_cli.client import Client, patiently

PYTORCH_HUD = "https://hud.pytorch.org/api"
MOST_NAMED = 10


def of_hud(settings: Settings) -> Checkup:
    link = "hud"
    if settings.hud_url is None:
        fix = f"Set HUD_API_URL. PyTorch's relay has {PYTORCH_HUD} as its default, and this one has none"
        return Checkup(link, Condition.BROKEN, "HUD_API_URL is not set, so the HUD would get no more rows", fix)
    if (key := settings.optional(HUD_KEY[0])) is None:
        return Checkup(link, Condition.BROKEN, "HUD_BOT_KEY is not set", "Give this relay the old one's key")
    # The HUD checks the key first, and then refuses a late report without entries, so this writes nothing.
    callback = {"event_type": "late-report", "reports": []}
    empty = {"trusted": {"verified_repo": settings.upstream_repo}, "untrusted": {"callback_payload": callback}}
    try:
        HudClient(settings, lambda *_: key, time.time).send(empty)
        found = "it took an empty late report, which PyTorch's HUD refuses"
    except HudError as error:
        if error.is_final:
            return Checkup(link, Condition.OK, f"{settings.hud_url} takes the key")
        found = str(error)
    fix = "A 401 means a wrong HUD_BOT_KEY. HUD_API_URL must end before /crcr/results"
    return Checkup(link, Condition.BROKEN, f"at {settings.hud_url}, {found}", fix)


def of_mentions(policy: Policy) -> Checkup:
    if policy.mention_oncalls:
        found = "this relay and the HUD's bot would both mention the on-calls of each failed check"
        return Checkup("mentions", Condition.BROKEN, found, "Set `mention_oncalls: false` in the policy")
    return Checkup("mentions", Condition.OK, "they are left to the HUD's bot")


def of_policy(policy: Policy, has_gate: bool) -> Iterator[Checkup]:
    if has_gate and policy.gate is not GateMode.OFF:
        found = "the gate is on, so open pull requests are sent to the L4 backends again, which cancels their runs"
        yield Checkup("gate", Condition.BROKEN, found, "Set `gate: off` in the policy until the switch is over")
    else:
        yield Checkup("gate", Condition.OK, "it is off")
    until, fix = policy.cutover.until, f"Set cutover.until in the policy, at least {duration(policy.timeout)} ahead"
    if until is None or not policy.cutover.is_on(time.time()):
        yield Checkup("cutover", Condition.BROKEN, "jobs that the old relay dispatched would be refused", fix)
    elif until < time.time() + policy.timeout:
        yield Checkup("cutover", Condition.WARNING, f"it ends at {for_people(until)}, before a long job would", fix)
    else:
        yield Checkup("cutover", Condition.OK, f"it ends at {for_people(until)}")
    if policy.evaluator is not Mode.REPORT:
        found = "it may act on a history that has a gap"
        yield Checkup("evaluator", Condition.WARNING, found, "Set `evaluator: report` until the last import")


def of_providers(settings: Settings, pipelines: Pipelines, repos: Sequence[dict[str, Any]]) -> Checkup:
    link, listed = "ci_providers", {row["repo"].lower() for row in repos}
    if settings.providers_source is None:
        found = "CI_PROVIDERS_URL is not set, so no Buildkite pipeline or delegate can report"
        return Checkup(link, Condition.WARNING, found, "If the old relay has that setting, give this one the same")
    unlisted = (f"{repo} is not in the allowlist" for repo in sorted(pipelines.repos) if repo.lower() not in listed)
    if problems := [*pipelines.warnings, *unlisted]:
        return Checkup(link, Condition.WARNING, "; ".join(problems[:MOST_NAMED]), "See `crcr providers check`")
    return Checkup(link, Condition.OK, f"it lets others report for {_named(sorted(pipelines.repos)) or 'no repo'}")


def of_history(client: Client, repos: Sequence[dict[str, Any]]) -> Checkup:
    # The HUD has no L1 results, and those of a repo that is downgraded to L1 are not public.
    names = [row["repo"] for row in repos if row["level"] in ("L2", "L3", "L4")]
    without = [name for name in names if not patiently(partial(client.get, f"/repos/{name}/jobs", limit="1"))["jobs"]]
    if not without:
        return Checkup("history", Condition.OK, "each repo at L2 or above has results")
    state = Condition.BROKEN if without == names else Condition.WARNING
    return Checkup(
        "history", state, f"there are no results of {_named(without)}", "Run `crcr import` on the HUD's export"
    )


def _named(names: Sequence[str]) -> str:
    more = len(names) - MOST_NAMED
    return ", ".join(names[:MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")
