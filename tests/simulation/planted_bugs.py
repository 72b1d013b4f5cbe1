"""Bugs that the simulation must catch. Each replaces a text that stands once in the relay's source."""

from typing import NamedTuple


class Bug(NamedTuple):
    promise: int
    name: str
    right: str
    wrong: str


BUGS = [
    Bug(
        1,
        "an event is acknowledged though storing it failed",
        "except Conflict:\n            return False",
        "except (Conflict, Unavailable):\n            return False",
    ),
    Bug(
        1,
        "dispatches are not swept",
        "partial(self._nudge_overdue, store)) or 0 for store in self.stores",
        "partial(self._nudge_overdue, store)) or 0 for store in self.stores if store.kind != 'dispatch'",
    ),
    Bug(1, "an old head is sent after a new one", "if succession.supersedes(dispatch.delivery_id):", "if False:"),
    Bug(2, "a pass clears a later mark", "Work(due_at=self.due_at, attempted_at=", "Work(attempted_at="),
    Bug(
        2,
        "a write that conflicts is dropped",
        "except Conflict:\n                continue",
        "except Conflict:\n                pass",
    ),
    Bug(
        2,
        "a late start erases the result",
        "replace(self, started_at=now) if self.started_at is None and self.result is None else self",
        "replace(self, started_at=now, result=None)",
    ),
    Bug(3, "a lost check run is not looked for", "if identity.mark in check.summary", "if False"),
    Bug(3, "a silent job is not asked about", "if running := [", "if running := [] and ["),
    Bug(3, "the gate ignores required_workflows", "for name in required if name not in seen", "for name in ()"),
    Bug(3, "a run is over once its jobs so far are", "is_over = is_quiet and has_ended", "is_over = is_quiet"),
    Bug(4, "the token's run id is not checked", "caller.run_id not in (None, report.run_id)", "False"),
    Bug(4, "anyone counts as a maintainer", "if not is_maintainer:", "if False:"),
    Bug(4, "a webhook's signature is not checked", "self._verify(body, signature)", "pass"),
]
