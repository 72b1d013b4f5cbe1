"""The report function's steps."""

from typing import Any

from crcr.services.announce import AnnounceConfiguration, AnnounceIncident, AnnounceOverride, AskForMending, Journal
from crcr.services.answer_click import AnswerClick
from crcr.services.census import TakeCensus
from crcr.services.check_runs import CheckRuns
from crcr.services.comment import Commenter
from crcr.services.enter import EnterJob
from crcr.services.mend import Mend
from crcr.services.read_checks import ReadChecks
from crcr.services.read_gate import ReadGate
from crcr.services.report_gate import ReportGate
from crcr.services.report_job import ReportJob
from crcr.services.report_pull import ReportPullRequest
from crcr.services.rerun import StartRerun
from crcr.services.resend import ReadSending, Resend
from crcr.services.watch import WatchRun
from crcr.services.worker import Step
from crcr.wiring.parts import Parts


def steps(p: Parts) -> tuple[Step[Any], ...]:
    standings, nudges, clock = p.read_standings, p.nudges, p.clock
    check_runs = CheckRuns(p.upstream, p.paces, p.configurations, clock)
    commenter = Commenter(p.comments, p.paces, p.pulls, p.jobs, p.gates, standings, p.upstream, nudges)
    read_checks = ReadChecks(p.pulls, p.gates)
    sending = ReadSending(p.events, p.dispatches, clock)
    resend = Resend(p.pulls, p.events, p.dispatches, p.paces, p.upstream, nudges, clock)
    read_gate = ReadGate(p.pulls, p.jobs, p.runs, sending)
    enter = EnterJob(p.jobs, p.pulls, p.ledger, p.pulses)
    journal = Journal(p.history)
    ask_for_mending = AskForMending(p.mendings, nudges, clock)
    return (
        ReportJob(p.jobs, p.runs, p.gates, standings, read_checks, enter, check_runs, commenter, nudges),
        ReportGate(p.gates, p.runs, standings, read_gate, check_runs, resend, commenter, p.downstream, nudges),
        ReportPullRequest(
            p.pulls, p.jobs, p.gates, standings, read_checks, sending, resend, journal, p.upstream, nudges
        ),
        WatchRun(p.runs, p.jobs, p.gates, p.configurations, p.downstream, nudges, clock),
        commenter,
        AnswerClick(
            p.clicks,
            p.reruns,
            p.jobs,
            p.runs,
            p.gates,
            p.pulls,
            standings,
            read_gate,
            resend,
            p.waivers,
            commenter,
            p.people,
            nudges,
        ),
        StartRerun(p.reruns, p.jobs, p.runs, p.gates, p.downstream, nudges, clock),
        AnnounceOverride(p.overrides, p.configurations, ask_for_mending, journal, clock),
        AnnounceIncident(p.incidents, journal),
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
            p.upstream,
            nudges,
            clock,
        ),
    )
