"""Comments, which issues and pull requests share."""

import msgspec
from msgspec import Struct

from crcr.github.budget import Priority
from crcr.github.http import Call
from crcr.github.installations import Installations, Scope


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
