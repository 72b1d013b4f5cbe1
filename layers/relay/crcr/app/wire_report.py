"""The report function's steps."""

from functools import partial
from typing import Any

from crcr.app.parts import Parts
from crcr.buttons.answer_click import AnswerClick
from crcr.buttons.rerun import StartRerun
from crcr.buttons.rerun_objection import ReadObjection
from crcr.checks.read_checks import ReadChecks
from crcr.checks.writer import CheckRuns
from crcr.comments.post_comment import Commenter
from crcr.comparison.reporter import Compare
from crcr.core.settings import HUD_KEY
from crcr.cutover.adopt_jobs import Inherit
from crcr.dispatch.apply_filters import ListChangedFiles, Screen
from crcr.dispatch.resend import Resend
from crcr.evaluator.reporter import EnterJob
from crcr.gate.write_gate import ReportGate
from crcr.hud.client import HudClient
from crcr.hud.reporter import ForwardJob
from crcr.repos.refresh_access import RefreshAccess
from crcr.results.count_self_run import CountSelfRun
from crcr.results.report_job import ReportJob
from crcr.resync.backfill import TakeCensus
from crcr.resync.counted_runs import IdentifyRuns, ReportRuns
from crcr.resync.level_changes import Announce, AnnounceConfiguration, AnnounceOverride, AskForMending, Journal
from crcr.resync.open_pulls import Mend
from crcr.resync.pull_request import ReportPullRequest
from crcr.tasks.worker import Step
from crcr.timeouts.client import GitHubAnnotations
from crcr.timeouts.look_up_timeout import LookUpTimeout
from crcr.timeouts.watch_run import WatchRun
from crcr.webhooks.redeliver import Redeliver


def steps(p: Parts) -> tuple[Step[Any], ...]:
    standings, nudges, clock = p.read_standings, p.nudges, p.clock
    check_runs = CheckRuns(p.upstream, p.quota, p.paces, p.configurations, clock)
    select_runs = p.read_gate.select_runs
    identify_runs = IdentifyRuns(p.runs, p.counted_runs, p.gates, p.downstream, nudges)
    commenter = Commenter(p.comments, p.paces, p.pulls, p.jobs, p.gates, standings, select_runs, p.upstream, nudges)
    read_checks = ReadChecks(p.pulls, p.gates, p.counted_runs)
    read_objection = ReadObjection(p.pulls, p.jobs, select_runs)
    screen = Screen(p.configurations, p.changed_files, ListChangedFiles(p.changed_files, p.upstream, clock))
    resend = Resend(p.pulls, p.events, p.dispatches, p.paces, screen, p.upstream, nudges, clock)
    read_gate = p.read_gate
    compare = Compare(p.outcomes, p.jobs, p.pulls)
    enter = EnterJob(p.jobs, p.pulls, p.ledger, p.pulses, p.incidents, p.timeout_lookups, compare, nudges, clock)
    inherit = Inherit(p.jobs, p.runs, p.pulls, p.turned_away, p.upstream, nudges, clock)
    hud = HudClient(p.settings.hud_url, partial(p.secret, *HUD_KEY), clock) if p.settings.hud_url else None
    forward = ForwardJob(p.forwards, p.jobs, p.row_logs, p.configurations, hud, p.settings.upstream_repo, nudges, clock)
    journal = Journal(p.history)
    ask_for_mending = AskForMending(p.mendings, nudges, clock)
    return (
        ReportJob(
            p.jobs,
            p.runs,
            p.self_runs,
            p.gates,
            p.counted_runs,
            standings,
            read_checks,
            inherit,
            enter,
            forward,
            check_runs,
            commenter,
            nudges,
            p.measure,
            clock,
        ),
        forward,
        Redeliver(p.missed_webhooks, (p.events, p.clicks, p.access_changes), p.delivery_log, p.measure, clock),
        CountSelfRun(p.self_runs, p.jobs, p.pulses, clock),
        RefreshAccess(p.access_changes, p.configurations, p.pins, p.links, p.downstream, clock),
        ReportGate(
            p.gates, p.runs, standings, read_gate, check_runs, resend, commenter, identify_runs, p.downstream, nudges
        ),
        ReportRuns(p.counted_runs, p.jobs, standings, select_runs, identify_runs, read_checks, nudges),
        ReportPullRequest(
            p.pulls,
            p.jobs,
            p.gates,
            p.counted_runs,
            standings,
            read_checks,
            read_gate.read_sending,
            read_gate.read_exclusion,
            resend,
            journal,
            p.upstream,
            nudges,
        ),
        WatchRun(p.runs, p.jobs, p.gates, p.counted_runs, p.configurations, p.downstream, nudges, clock),
        LookUpTimeout(p.timeout_lookups, p.jobs, p.downstream, GitHubAnnotations(p.installations), enter, clock),
        commenter,
        AnswerClick(
            p.clicks,
            p.reruns,
            p.jobs,
            p.runs,
            p.gates,
            standings,
            read_gate,
            read_checks,
            read_objection,
            resend,
            p.waivers,
            commenter,
            p.people,
            nudges,
        ),
        StartRerun(p.reruns, p.jobs, p.runs, p.gates, standings, read_objection, p.downstream, nudges, clock),
        AnnounceOverride(p.overrides, p.configurations, ask_for_mending, journal, clock),
        Announce(p.incidents, journal),
        Announce(p.pins, journal),
        AnnounceConfiguration(p.configurations, p.censuses, ask_for_mending, journal, nudges, clock),
        TakeCensus(p.censuses, p.pulls, p.upstream, ask_for_mending, clock),
        Mend(
            p.mendings,
            p.pulls,
            p.jobs,
            p.gates,
            standings,
            read_checks,
            read_gate,
            check_runs,
            p.quota,
            nudges,
            clock,
        ),
    )
