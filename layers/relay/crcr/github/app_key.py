"""The App's private key, and the JWTs signed with it."""

from functools import lru_cache

import jwt
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from crcr.core.errors import SettingError
from crcr.core.times import MINUTE


@lru_cache(maxsize=2)
def load_key(pem: str) -> RSAPrivateKey:
    """Cached, since loading costs a hundred signatures."""
    try:
        # Files of environment variables often hold the line breaks as `\n`.
        key = load_pem_private_key(pem.replace("\\n", "\n").encode(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, RSAPrivateKey):
        raise SettingError("GITHUB_APP_PRIVATE_KEY must be the text of the App's .pem file, an unencrypted RSA key")
    return key


def app_jwt(app_id: str, pem: str, now: float) -> str:
    claims = {"iss": app_id, "iat": int(now - MINUTE), "exp": int(now + 9 * MINUTE)}
    return jwt.encode(claims, load_key(pem), algorithm="RS256")
