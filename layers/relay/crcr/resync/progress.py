"""How far the latest change of level has got through the open pull requests."""

from dataclasses import dataclass
from typing import TypedDict

from crcr.core.times import IsoTime, iso, iso_or_none
from crcr.levels.read_levels import ReadLevels
from crcr.resync.store import Resyncs


class ResyncProgress(TypedDict):
    done: bool
    asked_at: IsoTime | None
    updated_prs: int
    gates_written_first: int
    failing_prs: int
    waiting_for_quota: bool
    waiting_prs: int
    waiting_until: IsoTime | None
    error: str | None


@dataclass(frozen=True)
class ReadResyncProgress:
    read_levels: ReadLevels
    resyncs: Resyncs

    def __call__(self) -> ResyncProgress:
        # In this order, since an override asks for the resync before it is recorded.
        levels = self.read_levels()
        is_announced = not any(override.unrecorded for override in levels.overrides)
        resync = self.resyncs.get(self.resyncs.KEY) if is_announced else None
        is_waiting = resync is not None and resync.is_waiting(levels.now)
        return {
            "done": is_announced and (resync is None or resync.finished_at is not None),
            "asked_at": iso(resync.asked_at) if resync else None,
            "updated_prs": resync.updated if resync else 0,
            "gates_written_first": resync.gates_first if resync else 0,
            "failing_prs": max(resync.failing, resync.failed) if resync else 0,
            "waiting_for_quota": is_waiting or bool(resync and resync.held_up_since),
            "waiting_prs": resync.waited if resync and is_waiting else 0,
            "waiting_until": iso_or_none(resync.waiting_until if resync and is_waiting else None),
            "error": resync.work.last_error if resync else None,
        }
