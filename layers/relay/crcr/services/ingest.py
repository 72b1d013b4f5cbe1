"""Takes a webhook: verify, trim, store, nudge."""

import hashlib
import hmac
import re
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import parse_qs

from crcr.domain.errors import Malformed, Unauthenticated
from crcr.domain.events import DELIVERY_ID_PATTERN, read_event, why_ignored
from crcr.domain.json_body import check_size, read_object
from crcr.log import log_context, logger
from crcr.ports.platform import Clock
from crcr.services.nudges import Nudges
from crcr.stores.dispatches import Events


@dataclass(frozen=True)
class Ingest:
    upstream: str
    secret: Callable[[], str]
    events: Events
    nudges: Nudges
    clock: Clock

    def __call__(self, body: bytes, *, signature: str, event_type: str, delivery_id: str) -> str | None:
        """Returns why the event was ignored, or None once it is durable."""
        check_size(len(body))
        self._verify(body, signature)
        if not event_type:
            raise Malformed("the X-GitHub-Event header is required")
        payload = read_object(_json_in(body))
        if reason := why_ignored(event_type, payload, self.upstream):
            return reason
        if not re.fullmatch(DELIVERY_ID_PATTERN, delivery_id):
            raise Malformed("the X-GitHub-Delivery header must hold the delivery's id")
        with log_context(delivery_id=delivery_id):
            event = read_event(event_type, delivery_id, payload, self.clock())
            is_new = self.events.create(event)
            # A repeat is nudged too, in case the first answer was lost along with its nudge.
            self.nudges.send(self.events, [event])
            logger.info("Stored webhook", event=event_type, action=event.subject.action, repeat=not is_new)
        return None

    def _verify(self, body: bytes, signature: str) -> None:
        if not signature:
            raise Unauthenticated("the X-Hub-Signature-256 header is missing; give the GitHub App a webhook secret")
        expected = "sha256=" + hmac.new(self.secret().encode(), body, hashlib.sha256).hexdigest()
        if not hmac.compare_digest(expected.encode(), signature.encode(errors="replace")):
            raise Unauthenticated("the signature does not match the body and the webhook secret")


def _json_in(body: bytes) -> bytes:
    """A hook whose content type is `form` wraps the JSON in a field."""
    if not body.startswith(b"payload="):
        return body
    field = body.partition(b"&")[0].decode("latin-1")
    return parse_qs(field, encoding="latin-1", keep_blank_values=True)["payload"][0].encode("latin-1")
