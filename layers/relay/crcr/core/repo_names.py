"""The names of repos. GitHub ignores their letter case."""

from typing import NewType

REPO_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_-]{0,38}/(?!\.\.?(?![A-Za-z0-9_.-]))[A-Za-z0-9_.-]{1,100}"


# A name in lower case. Whatever is looked up by repo has this type for its keys, so mypy refuses a name as it is spelt.
RepoKey = NewType("RepoKey", str)


def repo_key(repo: str) -> RepoKey:
    return RepoKey(repo.lower())


def is_same_repo(one: str, other: str) -> bool:
    return repo_key(one) == repo_key(other)
