"""The dispatch function's steps."""

from typing import Any

from crcr.app.parts import Parts
from crcr.dispatch.apply_filters import ListChangedFiles
from crcr.dispatch.deliver import Deliver
from crcr.dispatch.fan_out import FanOut
from crcr.tasks.worker import Step


def steps(p: Parts) -> tuple[Step[Any], ...]:
    list_files = ListChangedFiles(p.changed_files, p.upstream, p.clock)
    return (
        FanOut(
            p.events,
            p.pulls,
            p.dispatches,
            p.missed_webhooks,
            p.changed_files,
            p.configurations,
            list_files,
            p.upstream,
            p.nudges,
            p.clock,
        ),
        Deliver(
            p.dispatches,
            p.events,
            p.pulls,
            p.last_dispatches,
            p.links,
            p.configurations,
            p.overrides,
            p.downstream,
            p.measure,
            p.clock,
        ),
    )
