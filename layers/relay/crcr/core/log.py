"""The structured log."""

from collections.abc import Iterator
from contextlib import contextmanager

from aws_lambda_powertools import Logger

logger = Logger(service="crcr", utc=True, use_rfc3339=True)


@contextmanager
def log_context(**keys: object) -> Iterator[None]:
    """Adds keys to each line that this thread logs inside the block."""
    logger.thread_safe_append_keys(**keys)
    try:
        yield
    finally:
        logger.thread_safe_remove_keys(keys)
