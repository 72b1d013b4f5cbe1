"""Takes a webhook: verify, trim, store, enqueue."""

import hashlib
import hmac
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs

from crcr.core.clock import Clock
from crcr.core.errors import Malformed, Unauthenticated
from crcr.core.json_body import check_size, read_object
from crcr.core.log import log_context, logger
from crcr.core.settings import WEBHOOK_SECRET, Secrets, Settings
from crcr.repos.model import is_access_change, read_access_change
from crcr.repos.store import AccessChanges
from crcr.tasks.enqueue import TaskQueue
from crcr.webhooks.clicks import is_click, read_click
from crcr.webhooks.events import DELIVERY_ID_PATTERN, is_event, is_from, read_event
from crcr.webhooks.store import Clicks, Events


@dataclass(frozen=True)
class ReceiveWebhook:
    settings: Settings
    secrets: Secrets
    events: Events
    clicks: Clicks
    access_changes: AccessChanges
    tasks: TaskQueue
    clock: Clock

    def __call__(self, body: bytes, *, signature: str, event_type: str, delivery_id: str) -> str | None:
        """Returns why the event was ignored, or None once it is durable."""
        check_size(len(body))
        self._verify(body, signature)
        if not event_type:
            raise Malformed("the X-GitHub-Event header is required")
        payload = read_object(_json_in(body))
        # The App's own events come from every account that has installed it.
        if not is_access_change(event_type, payload):
            if not is_from(self.settings.upstream_repo, payload):
                return f"the event is not from the upstream repo, {self.settings.upstream_repo}"
            if not (is_event(event_type, payload) or is_click(event_type, payload)):
                return "the relay has no use for this event or action"
        if not re.fullmatch(DELIVERY_ID_PATTERN, delivery_id):
            raise Malformed("the X-GitHub-Delivery header must hold the delivery's id")
        with log_context(delivery_id=delivery_id):
            is_new = self._store(event_type, delivery_id, payload)
            logger.info("Stored webhook", event=event_type, action=payload.get("action"), repeat=not is_new)
        return None

    def _store(self, event_type: str, delivery_id: str, payload: dict[str, Any]) -> bool:
        now = self.clock()
        if is_event(event_type, payload):
            return self.tasks.create(self.events, read_event(event_type, delivery_id, payload, now))
        if is_click(event_type, payload):
            return self.tasks.create(self.clicks, read_click(event_type, delivery_id, payload, now))
        return self.tasks.create(self.access_changes, read_access_change(delivery_id, payload, now))

    def _verify(self, body: bytes, signature: str) -> None:
        if not signature:
            raise Unauthenticated("the X-Hub-Signature-256 header is missing; give the GitHub App a webhook secret")
        # One a line, so that the old and the new both hold while the secret is being changed.
        secrets = filter(None, map(str.strip, self.secrets(*WEBHOOK_SECRET).splitlines()))
        expected = (f"sha256={hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()}" for secret in secrets)
        if not any(hmac.compare_digest(each.encode(), signature.encode(errors="replace")) for each in expected):
            raise Unauthenticated("the signature does not match the body and the webhook secret")


def _json_in(body: bytes) -> bytes:
    """A hook whose content type is `form` wraps the JSON in a field."""
    if not body.startswith(b"payload="):
        return body
    field = body.partition(b"&")[0].decode("latin-1")
    return parse_qs(field, encoding="latin-1", keep_blank_values=True)["payload"][0].encode("latin-1")
