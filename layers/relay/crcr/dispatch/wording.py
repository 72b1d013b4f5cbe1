"""What became of a dispatch."""

from crcr.core.times import for_people
from crcr.dispatch.model import Dispatch, Fate


def fate_of(dispatch: Dispatch) -> str:
    work = dispatch.work
    match dispatch.fate:
        case Fate.SENT:
            return f"dispatched at {for_people(dispatch.sent_at or 0)}"
        case Fate.FILTERED:
            return f"filtered out by the policy: {dispatch.exclusion}"
        case Fate.SUPERSEDED:
            return "superseded by a later event before it was sent"
        case Fate.PAUSED:
            return "not sent, since the backend was paused"
        case Fate.NOT_SUBSCRIBED:
            return "not sent, since the backend was no longer subscribed"
        case Fate.GIVEN_UP:
            return f"given up at {for_people(work.given_up_at or 0)}: {work.last_error}"
        case Fate.RETRYING:
            return f"retrying, next at {for_people(work.next_at or 0)}, after this error: {work.last_error}"
    return "queued, and about to be sent"
