"""PyTorch's HUD."""

from http import HTTPStatus
from typing import Any

import msgspec
import requests
from msgspec import Struct

from crcr.core.clock import Clock, is_ahead
from crcr.core.errors import HudError
from crcr.core.http_sessions import pooled_session, seconds_to_wait
from crcr.core.settings import HUD_KEY, Secrets, Settings
from crcr.hud.rows import Attachment

# A check waits for its row, so these are short, and after a call without an answer nothing is sent for a moment.
TIMEOUTS = (2, 4)
REST = 10

_ABOUT_THE_ROW = (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE, HTTPStatus.UNPROCESSABLE_ENTITY)


class _Outcome(Struct):
    result: Attachment


class _Outcomes(Struct):
    results: tuple[_Outcome]


class HudClient:
    def __init__(self, settings: Settings, secrets: Secrets, clock: Clock) -> None:
        url = settings.hud_url or ""
        self._url = f"{url}/crcr/results"
        self._secrets = secrets
        self._clock = clock
        self._session = pooled_session(url)
        self._trouble: tuple[float, str, float | None] = 0, "", None
        self._troubled_at = 0.0

    def send(self, row: dict[str, Any]) -> bool:
        """False if the row was completed before, and keeps what it had."""
        return self._post(row).status_code != HTTPStatus.CONFLICT

    def attach(self, late_report: dict[str, Any]) -> Attachment:
        response = self._post(late_report)
        try:
            return msgspec.json.decode(response.content, type=_Outcomes).results[0].result
        except msgspec.DecodeError as error:
            raise HudError(f"the HUD's answer to a late verdict cannot be read: {error}") from error

    def _post(self, body: dict[str, Any]) -> requests.Response:
        until, cause, retry_at = self._trouble
        if self._clock() < until and not is_ahead(self._troubled_at, self._clock()):
            raise HudError(cause, retry_at=retry_at)
        headers = {"x-hud-internal-bot": self._secrets(*HUD_KEY), "Content-Type": "application/json"}
        try:
            response = self._session.post(
                self._url, msgspec.json.encode(body), headers=headers, timeout=TIMEOUTS, allow_redirects=False
            )
        except requests.RequestException as error:
            # The error's own text can repeat the key.
            raise self._failure(f"the HUD gave no answer ({type(error).__name__})", REST, None) from None
        status = response.status_code
        if status < HTTPStatus.MULTIPLE_CHOICES or status == HTTPStatus.CONFLICT:
            return response
        if status in _ABOUT_THE_ROW:
            raise HudError(f"the HUD refused the row with {status}", is_final=True)
        wait = seconds_to_wait(response)
        raise self._failure(f"the HUD answered {status}", wait or 0, wait and self._clock() + wait)

    def _failure(self, cause: str, rest: float, retry_at: float | None) -> HudError:
        self._troubled_at = self._clock()
        self._trouble = self._clock() + rest, cause, retry_at
        return HudError(cause, retry_at=retry_at)
