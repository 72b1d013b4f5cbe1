"""Which of a pull request's events are still worth dispatching.

Workflows cancel the older runs of a pull request, so an old head sent late would kill the run of the new one.
"""

from msgspec import Struct
from msgspec.structs import replace

from crcr.core.clock import is_ahead
from crcr.tasks.model import LEASE_SECONDS
from crcr.webhooks.events import Event, PullSnapshot


class Relayed(Struct, frozen=True, omit_defaults=True):
    """An event's place among those of its pull request or trunk tag."""

    delivery_id: str
    at: float
    head_sha: str | None
    closes: bool = False


class EventOrder(Struct, frozen=True, omit_defaults=True):
    """The relayed events that are in force, and those that just stopped being so."""

    current: tuple[Relayed, ...] = ()
    displaced_at: dict[str, float] = {}

    def supersedes(self, delivery_id: str) -> bool:
        return bool(self.current) and all(event.delivery_id != delivery_id for event in self.current)

    def maybe_in_flight(self, now: float) -> list[str]:
        """Superseded deliveries that a worker may have leased before it could know."""
        return [delivery_id for delivery_id, at in self.displaced_at.items() if now < at + LEASE_SECONDS]

    def ties_with(self, event: Relayed) -> bool:
        return any(other.at == event.at and not _same_state(other, event) for other in self.current)

    def joined_by(self, event: Relayed, truth: PullSnapshot | None, now: float) -> "EventOrder":
        """`truth` is GitHub's present word, which settles a tie. Failing that, the later arrival wins."""
        if event.delivery_id in (*self.displaced_at, *(other.delivery_id for other in self.current)):
            return self
        if any(_is_later(other, event, truth, on_tie=False) for other in self.current):
            return self
        kept = tuple(other for other in self.current if not _is_later(event, other, truth, on_tie=True))
        displaced = {delivery_id: self.displaced_at[delivery_id] for delivery_id in self.maybe_in_flight(now)}
        displaced |= {other.delivery_id: now for other in self.current if other not in kept}
        return EventOrder((*kept, event), displaced)

    def as_of(self, now: float) -> "EventOrder":
        """For pushes, which go by the relay's clock: one from before it went back is older than any that comes now."""
        return replace(
            self, current=tuple(replace(each, at=0) if is_ahead(each.at, now) else each for each in self.current)
        )

    def accompanied_by(self, delivery_id: str, head_sha: str) -> "EventOrder":
        """For a dispatch that the relay starts itself. It supersedes nothing, and any later event supersedes it."""
        if any(event.delivery_id == delivery_id for event in self.current):
            return self
        at = max((event.at for event in self.current), default=0)
        return replace(self, current=(*self.current, Relayed(delivery_id, at, head_sha)))


def place_of(event: Event) -> Relayed:
    at = event.pull.updated_at if event.pull else event.subject.received_at
    return Relayed(event.delivery_id, at, event.subject.head_sha, closes=event.subject.closes)


def _same_state(one: Relayed, other: Relayed) -> bool:
    return (one.head_sha, one.closes) == (other.head_sha, other.closes)


def _is_later(one: Relayed, other: Relayed, truth: PullSnapshot | None, *, on_tie: bool) -> bool:
    if one.at != other.at:
        return one.at > other.at
    if _same_state(one, other):
        return False
    if truth is not None and _likeness(one, truth) != _likeness(other, truth):
        return _likeness(one, truth) > _likeness(other, truth)
    return on_tie


def _likeness(event: Relayed, truth: PullSnapshot) -> tuple[bool, bool]:
    return event.head_sha == truth.head_sha, event.closes != truth.is_open
