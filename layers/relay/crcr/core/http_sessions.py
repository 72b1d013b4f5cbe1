"""What the clients of GitHub and the HUD share."""

from collections.abc import Callable
from http.cookiejar import DefaultCookiePolicy

import requests
from requests.adapters import HTTPAdapter

from crcr import __version__
from crcr.core.times import HOUR

LONGEST_WAIT = HOUR + 60


def pooled_session(url: str) -> requests.Session:
    """For many threads at once."""
    session = requests.Session()
    session.mount(url, HTTPAdapter(pool_maxsize=100))
    # The cookie jar is the one part of a session that threads would change.
    session.cookies.set_policy(DefaultCookiePolicy(allowed_domains=[]))
    session.headers["User-Agent"] = f"crcr/{__version__}"
    # Looked up once, and not for every call.
    found = session.merge_environment_settings(url, {}, None, None, None)
    session.proxies, session.verify, session.trust_env = found["proxies"], found["verify"], False
    return session


def again_if_dropped(send: Callable[[], requests.Response]) -> requests.Response:
    """For a request that may safely arrive twice. A pooled connection that has died shows it only when it is used."""
    try:
        return send()
    except requests.Timeout:
        raise
    except requests.ConnectionError:
        return send()


def seconds_to_wait(response: requests.Response) -> float | None:
    retry_after = response.headers.get("retry-after", "")
    return min(float(retry_after), LONGEST_WAIT) if retry_after.isdecimal() else None
