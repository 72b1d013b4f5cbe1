"""GitHub's web flow for signing in, with PKCE."""

import base64
import hashlib
from urllib.parse import urlencode

import requests

from crcr.core.errors import Unauthenticated, Unavailable
from crcr.core.settings import CLIENT_SECRET, Secrets, Settings
from crcr.core.text import quoted
from crcr.github.http import TIMEOUTS


class GitHubSignIn:
    def __init__(self, settings: Settings, secrets: Secrets) -> None:
        self._url = f"{settings.server_url}/login/oauth"
        self._client_id = settings.required("GITHUB_APP_CLIENT_ID", "the GitHub App's client id, for signing in")
        self._secrets = secrets

    def start_url(self, redirect_uri: str, state: str, verifier: str) -> str:
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=").decode()
        query = {"client_id": self._client_id, "redirect_uri": redirect_uri, "state": state}
        return (
            f"{self._url}/authorize?{urlencode(query | {'code_challenge': challenge, 'code_challenge_method': 'S256'})}"
        )

    def user_token(self, redirect_uri: str, code: str, verifier: str) -> str:
        client = {"client_id": self._client_id, "client_secret": self._secrets(*CLIENT_SECRET)}
        try:
            response = requests.post(
                f"{self._url}/access_token",
                json=client | {"code": code, "redirect_uri": redirect_uri, "code_verifier": verifier},
                headers={"Accept": "application/json"},
                timeout=TIMEOUTS,
                allow_redirects=False,
            )
            response.raise_for_status()
            answer = response.json()
        except requests.RequestException as error:
            raise Unavailable(f"GitHub did not finish the sign-in ({type(error).__name__})") from None
        if "access_token" not in answer:
            raise Unauthenticated(f"GitHub turned the sign-in down with {quoted(answer.get('error'))}; try again")
        return str(answer["access_token"])
