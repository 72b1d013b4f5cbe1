"""How the sandbox's webhooks and callbacks reach the relay."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import requests


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes
    headers: Mapping[str, str]

    @property
    def json(self) -> Any:
        return json.loads(self.body)


Send = Callable[[str, str, Mapping[str, str], bytes], Reply]


class Wire:
    """Not connected until `send` is set."""

    send: Send


def over_http(url: str) -> Send:
    def send(method: str, path: str, headers: Mapping[str, str], body: bytes) -> Reply:
        with requests.Session() as session:
            # No proxy stands between two ports of one machine.
            session.trust_env = False
            response = session.request(method, url + path, headers=dict(headers), data=body, timeout=10)
        return Reply(response.status_code, response.content, response.headers)

    return send
