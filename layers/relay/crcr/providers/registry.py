"""The CI systems whose tokens the relay takes."""

from crcr.providers.buildkite import Buildkite
from crcr.providers.github_actions import GitHubActions
from crcr.providers.model import Provider

PROVIDERS: dict[str, Provider] = {each.name: each for each in (GitHubActions(), Buildkite())}

_OF_A_LATER_RELEASE = Provider()


def provider_named(name: str) -> Provider:
    return PROVIDERS.get(name, _OF_A_LATER_RELEASE)
