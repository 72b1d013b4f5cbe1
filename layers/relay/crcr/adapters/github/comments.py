"""Comments, which issues and pull requests share."""

import msgspec
from msgspec import Struct

from crcr.adapters.github.http import Call
from crcr.adapters.github.installations import Installations, Scope
from crcr.domain.budget import Priority


class Author(Struct):
    type: str = ""


class Written(Struct, kw_only=True):
    body: str | None = None
    user: Author | None = None

    @property
    def is_by_an_app(self) -> bool:
        return self.user is not None and self.user.type == "Bot"


def post_comment(
    installations: Installations, scope: Scope, number: int, text: str, *, is_counted: bool = False
) -> None:
    path, body = f"/repos/{scope.repo}/issues/{number}/comments", msgspec.json.encode({"body": text})
    installations.send(
        Call("POST", path, body, may_be_refused=True, priority=Priority.RESULT, creates=is_counted), scope
    )


def has_commented(installations: Installations, scope: Scope, number: int, mark: str) -> bool:
    listed = installations.pages(f"/repos/{scope.repo}/issues/{number}/comments", {}, scope, priority=Priority.RESULT)
    comments = (msgspec.convert(entry, Written) for entry in listed)
    return any(each.is_by_an_app and mark in (each.body or "") for each in comments)
