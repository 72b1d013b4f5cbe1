"""How far the latest change of level has got through the open pull requests."""

from dataclasses import dataclass
from typing import TypedDict

from crcr.core.times import IsoTime, iso, iso_or_none
from crcr.levels.read_levels import ReadStandings
from crcr.resync.store import Mendings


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
    read_standings: ReadStandings
    mendings: Mendings

    def __call__(self) -> ResyncProgress:
        # In this order, since an override asks for the mending before it is recorded.
        standings = self.read_standings()
        is_announced = not any(override.unrecorded for override in standings.overrides)
        mending = self.mendings.get(self.mendings.KEY) if is_announced else None
        is_waiting = mending is not None and mending.is_waiting(standings.now)
        return {
            "done": is_announced and (mending is None or mending.finished_at is not None),
            "asked_at": iso(mending.asked_at) if mending else None,
            "updated_prs": mending.mended if mending else 0,
            "gates_written_first": mending.gates_first if mending else 0,
            "failing_prs": max(mending.failing, mending.failed) if mending else 0,
            "waiting_for_quota": is_waiting or bool(mending and mending.held_up_since),
            "waiting_prs": mending.waited if mending and is_waiting else 0,
            "waiting_until": iso_or_none(mending.waiting_until if mending and is_waiting else None),
            "error": mending.work.last_error if mending else None,
        }
