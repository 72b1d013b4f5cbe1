"""The dispatch function's steps."""

from typing import Any

from crcr.services.deliver import Deliver
from crcr.services.fan_out import FanOut
from crcr.services.worker import Step
from crcr.wiring.parts import Parts


def steps(p: Parts) -> tuple[Step[Any], ...]:
    return (
        FanOut(p.events, p.pulls, p.dispatches, p.configurations, p.upstream, p.nudges, p.clock),
        Deliver(p.dispatches, p.events, p.pulls, p.links, p.configurations, p.overrides, p.downstream, p.clock),
    )
