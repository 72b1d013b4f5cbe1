"""A new App's identity and secrets, which GitHub gives out once."""

from dataclasses import dataclass, field
from http import HTTPStatus
from urllib.parse import quote

import msgspec
import requests

from crcr import __version__
from crcr.core.errors import GitHubError
from crcr.core.settings import CLIENT_SECRET, PRIVATE_KEY, WEBHOOK_SECRET
from crcr.github.http import TIMEOUTS


@dataclass(frozen=True)
class NewApp:
    id: int
    client_id: str
    html_url: str
    pem: str = field(repr=False)
    client_secret: str = field(repr=False)
    webhook_secret: str | None = field(repr=False)

    def secrets(self) -> dict[str, str]:
        """By setting. The key is last, so that a place that has it has them all."""
        webhook = {WEBHOOK_SECRET[0]: self.webhook_secret} if self.webhook_secret else {}
        return webhook | {CLIENT_SECRET[0]: self.client_secret, PRIVATE_KEY[0]: self.pem}


def convert(api_url: str, code: str) -> NewApp:
    """The code is as good as the secrets, so no error repeats it."""
    try:
        response = requests.post(
            f"{api_url}/app-manifests/{quote(code, safe='')}/conversions",
            headers={"Accept": "application/vnd.github+json", "User-Agent": f"crcr/{__version__}"},
            # The call takes no credentials, and this keeps those in ~/.netrc out of it.
            auth=lambda request: request,
            timeout=TIMEOUTS,
        )
    except requests.RequestException as error:
        raise GitHubError(f"no answer from {api_url} ({type(error).__name__})") from None
    if response.status_code != HTTPStatus.CREATED:
        status = response.status_code
        raise GitHubError(f"GitHub answered {status} when asked for the App's secrets", status=status)
    try:
        return msgspec.json.decode(response.content, type=NewApp)
    except msgspec.DecodeError as error:
        raise GitHubError(f"GitHub's answer could not be read: {error}") from None
