"""Lets only CI maintainers through. It asks GitHub each time, and refuses when GitHub cannot say."""

import re
from dataclasses import dataclass

from crcr.core.errors import Forbidden, GitHubError, TooFrequent, Unauthenticated, Unavailable
from crcr.github.people import People
from crcr.storage.counters import Rations

MOST_REFUSALS = 20


@dataclass(frozen=True)
class Maintainers:
    people: People
    rations: Rations

    def includes(self, user_token: str) -> bool:
        """For a read that anyone may make, and in which a maintainer sees more."""
        try:
            self.identify(user_token)
        except (Forbidden, TooFrequent):
            return False
        return True

    def identify(self, user_token: str) -> str:
        """Returns the maintainer's login."""
        if not re.fullmatch("[!-~]{1,2000}", user_token):
            raise Unauthenticated("this needs a maintainer: send your GitHub token as `Authorization: Bearer <token>`")
        try:
            return self.confirm(self.people.login_of(user_token))
        except GitHubError as error:
            raise _unconfirmed(error) from error

    def confirm(self, login: str) -> str:
        """For someone whose identity is known already."""
        try:
            if self.rations.count("refused", login, 0) >= MOST_REFUSALS:
                raise TooFrequent(f"{login} has been refused {MOST_REFUSALS} times just now", self.rations.PERIOD)
            is_maintainer = self.people.is_maintainer(login)
        except GitHubError as error:
            raise _unconfirmed(error) from error
        if not is_maintainer:
            self.rations.count("refused", login, 1)
            raise Forbidden(f"{login} is not a CI maintainer: only {self.people.who_maintains} can do this")
        return login


def _unconfirmed(error: GitHubError) -> Unavailable:
    return Unavailable(f"GitHub could not confirm that you are a maintainer: {error}")
