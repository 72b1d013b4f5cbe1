"""Throwaway RSA keys."""

import threading

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

_keys: dict[str, rsa.RSAPrivateKey] = {}
_lock = threading.Lock()


def key_named(name: str) -> rsa.RSAPrivateKey:
    """Made once in a process, since that is slow."""
    with _lock:
        if name not in _keys:
            _keys[name] = rsa.generate_private_key(public_exponent=65537, key_size=2048)
        return _keys[name]


def private_pem(key: rsa.RSAPrivateKey) -> str:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    ).decode()
