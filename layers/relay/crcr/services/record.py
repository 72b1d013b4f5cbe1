"""Takes a callback: who sent it, whether they may, and what kind it is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from crcr.domain import limits, reports
from crcr.domain.allowlist import SUBSCRIPTION_OF_EVENT, Backend
from crcr.domain.callers import Caller, Sender
from crcr.domain.errors import (
    Forbidden,
    Malformed,
    RelayError,
    TooFrequent,
    Unauthenticated,
    Unavailable,
    UntrustedTrigger,
)
from crcr.domain.events import SELF_REPORTS
from crcr.domain.json_body import check_size, read_object
from crcr.domain.times import MINUTE
from crcr.log import log_context, logger
from crcr.ports.platform import Clock
from crcr.ports.tokens import Token
from crcr.services.attach import AttachVerdicts
from crcr.services.recognise import Recognise
from crcr.services.store_report import StoreReport
from crcr.stores.jobs import Counters
from crcr.stores.ledger import InvalidCallbacks
from crcr.stores.levels import Configurations
from crcr.stores.turned_away import TurnedAways


class Receipt(Struct, frozen=True, omit_defaults=True):
    status: str
    reason: str | None = None
    warnings: tuple[str, ...] = ()
    results: list[str] | UnsetType = UNSET


@dataclass(frozen=True)
class Record:
    check_signature: Callable[[str], Token]
    recognise: Recognise
    store_report: StoreReport
    attach_verdicts: AttachVerdicts
    configurations: Configurations
    counters: Counters
    invalid_callbacks: InvalidCallbacks
    turned_away: TurnedAways
    clock: Clock

    def __call__(self, bearer: str, body: bytes) -> Receipt:
        check_size(len(body))
        token = self.check_signature(bearer)
        sender = token.sender
        with log_context(repo=sender.name):
            try:
                caller = token.caller()
                if backend := self.recognise(caller):
                    sender = replace(sender, repo=backend.repo)
                    receipt = self._admit(caller, backend, sender, body)
                else:
                    receipt = Receipt("ignored", f"{caller.repo} is not in the allowlist")
            except (Unauthenticated, Forbidden, Malformed) as error:
                self._note(sender, "refused", error)
                raise
            if receipt.reason:
                logger.info("Ignored report", reason=receipt.reason)
                self._note(sender, "ignored", receipt.reason)
            return receipt

    def _admit(self, caller: Caller, backend: Backend, sender: Sender, body: bytes) -> Receipt:
        # Before the count, so that strangers cannot use up the repo's allowance.
        if (
            caller.untrusted_trigger
            and not self.configurations.current().policy.of(backend.repo).allow_pull_request_tokens
        ):
            raise UntrustedTrigger(caller.untrusted_trigger)
        self._count_callback(backend, sender)
        try:
            return self._take(caller, backend, read_object(body))
        except Malformed:
            self.invalid_callbacks.count(backend.repo)
            raise

    def _take(self, caller: Caller, backend: Backend, fields: dict[str, Any]) -> Receipt:
        kind = reports.kind_of(fields)
        if kind == "late-report":
            return Receipt("completed", results=self.attach_verdicts(backend, reports.read_late_reports(fields)))
        if kind in SUBSCRIPTION_OF_EVENT and not backend.subscribes_to(kind):
            backend = self.configurations.subscriber(backend.repo, kind) or backend
            if not backend.subscribes_to(kind):
                return Receipt("ignored", f"{backend.repo} is not subscribed to {SUBSCRIPTION_OF_EVENT[kind]} events")
        if kind in SELF_REPORTS:
            own = reports.read_self_report(fields, self.clock())
            return Receipt("completed", warnings=self.store_report.self_reported(caller, backend, own))
        report = reports.read_report(fields)
        with log_context(delivery_id=report.delivery_id):
            warnings = self.store_report.dispatched(caller, backend, report, fields)
        return Receipt("in_progress" if report.result is None else "completed", warnings=warnings)

    def _count_callback(self, backend: Backend, sender: Sender) -> None:
        now = self.clock()
        if (excess := self.counters.count_callback(backend.repo, now) - limits.CALLBACKS_PER_MINUTE) > 0:
            cause = f"{backend.repo} is over the limit of {limits.CALLBACKS_PER_MINUTE:,} callbacks a minute"
            if excess == 1:
                # Once a minute, so that a flood is refused cheaply.
                self._note(sender, "refused", cause)
            raise TooFrequent(cause, retry_after=MINUTE - now % MINUTE)

    def _note(self, sender: Sender, answer: str, cause: str | RelayError) -> None:
        try:
            self.turned_away.note(sender, answer, cause)
        except Unavailable as error:
            # The caller still learns the true cause.
            logger.warning("Could not note a callback that was turned away", error=str(error))
