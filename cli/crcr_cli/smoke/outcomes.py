"""How a probe ends: it returns what it saw, or raises one of these."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum

from crcr.core.errors import GitHubError, RateLimited


class Outcome(StrEnum):
    CONFIRMED = "confirmed"
    WRONG = "wrong"
    NOT_CHECKED = "not_checked"


class Wrong(Exception):
    """What was seen contradicts the assumption."""


class NotChecked(Exception):
    """Nothing was learnt, and this says why or how to find out."""


@contextmanager
def wrong_if_refused() -> Iterator[None]:
    """An outage or a rate limit says nothing about an assumption."""
    try:
        yield
    except GitHubError as error:
        if is_refusal(error):
            raise Wrong(str(error)) from error
        raise


def is_refusal(error: GitHubError) -> bool:
    return error.status is not None and 400 <= error.status < 500 and not isinstance(error, RateLimited)
