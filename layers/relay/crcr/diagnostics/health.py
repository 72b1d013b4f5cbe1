"""Whether the relay can work, and the state of its configuration files."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypedDict

from crcr import __version__
from crcr.config.model import FILES
from crcr.config.store import Configurations, SyncStatuses
from crcr.config.wording import never_loaded
from crcr.core.clock import Clock
from crcr.core.errors import Unavailable
from crcr.core.times import MINUTE, IsoTime, duration, iso, iso_or_none
from crcr.github.model import CREDENTIALS
from crcr.github.quota import QuotaRow, UpstreamQuota
from crcr.github.store import Refusals
from crcr.tasks.heartbeats import Heartbeats
from crcr.tasks.store import TaskStores
from crcr.webhooks.store import LogReadings

SWEEPER_SILENCE = 5 * MINUTE
MOST_GIVEN_UP = 100


class FileState(TypedDict):
    loaded_at: IsoTime | None
    checked_at: IsoTime | None
    error: str | None
    error_line: int | None
    warnings: Sequence[str]


class FileStates(TypedDict):
    allowlist: FileState
    policy: FileState
    ci_providers: FileState


class HealthReport(FileStates):
    ok: bool
    version: str
    swept_at: IsoTime
    evaluated_at: IsoTime | None
    delivery_log_error: str | None
    refused_permissions: dict[str, str]
    quota: QuotaRow
    given_up: dict[str, int]


@dataclass(frozen=True)
class Health:
    configurations: Configurations
    statuses: SyncStatuses
    heartbeats: Heartbeats
    refusals: Refusals
    log_readings: LogReadings
    work: TaskStores
    quota: UpstreamQuota
    clock: Clock

    def __call__(self) -> HealthReport:
        """Raises Unavailable, with the cause, when the relay cannot work."""
        files = self.file_states()
        swept_at, refused = self.check_working()
        reading = self.log_readings.get(self.log_readings.KEY)
        return {
            "ok": True,
            "version": __version__,
            "swept_at": iso(swept_at),
            "evaluated_at": iso_or_none(self.evaluated_at()),
            **files,
            "delivery_log_error": reading.error if reading else None,
            "refused_permissions": refused,
            "quota": self.quota.row(),
            "given_up": {store.kind: sum(1 for _ in islice(store.given_up(), MOST_GIVEN_UP)) for store in self.work},
        }

    def evaluated_at(self) -> float | None:
        evaluated = self.heartbeats.get(self.heartbeats.key("evaluate"))
        return evaluated.at if evaluated else None

    def check_working(self) -> tuple[float, dict[str, str]]:
        """Returns when the last sweep ended, and the lesser permissions that GitHub refuses."""
        swept = self.heartbeats.get(self.heartbeats.key("sweep"))
        if swept is None:
            raise Unavailable("the sweeper has not finished a run yet")
        if (ahead := swept.at - self.clock()) > SWEEPER_SILENCE:
            raise Unavailable(
                f"the clock has gone back by {duration(ahead)}, and the sweeper has not finished a run since"
            )
        if (silent := self.clock() - swept.at) > SWEEPER_SILENCE:
            raise Unavailable(f"the sweeper has not finished a run for {duration(silent)}, so overdue work is waiting")
        refused = self.refusals.in_force()
        if CREDENTIALS in refused:
            raise Unavailable(f"GitHub does not take the App's id and private key. {refused[CREDENTIALS]}")
        if "checks:write" in refused:
            raise Unavailable(f"checks cannot be written: {refused['checks:write']}")
        return swept.at, refused

    def file_states(self) -> FileStates:
        files = self.files()
        return {"allowlist": files["allowlist"], "policy": files["policy"], "ci_providers": files["ci_providers"]}

    def files(self) -> dict[str, FileState]:
        good = self.configurations.get(self.configurations.KEY)
        allowlist, policy = (good.allowlist, good.policy) if good else (None, None)
        warnings: dict[str, Sequence[str]] = {
            "allowlist": allowlist.warnings if allowlist else (),
            "policy": policy.warnings(allowlist) if policy and allowlist else (),
            "ci_providers": good.pipelines.warnings if good and good.pipelines else (),
        }
        loaded_at = good.loaded_at if good else {}
        files = {name: self._file(name, loaded_at, warnings[name]) for name in FILES}
        # Without the third, only other CI systems have to wait.
        for name in FILES[:2]:
            if name not in loaded_at:
                raise Unavailable(f"no {name} has been loaded: {files[name]['error'] or 'the first sweep has not run'}")
        for file in files.values():
            if file["error"] and file["loaded_at"] is None:
                file["error"] = never_loaded(str(file["error"]))
        return files

    def _file(self, name: str, loaded_at: dict[str, float], warnings: Sequence[str]) -> FileState:
        status = self.statuses.get(self.statuses.key(name))
        return {
            "loaded_at": None if status and status.never_loaded else iso_or_none(loaded_at.get(name)),
            "checked_at": iso_or_none(status.checked_at if status else None),
            "error": status.problem if status else None,
            "error_line": status.error_line if status else None,
            "warnings": warnings,
        }
