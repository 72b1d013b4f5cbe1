from pathlib import Path

import pytest

from crcr.core.errors import SettingError
from crcr.core.settings import Settings
from crcr.providers.github_actions import GitHubActions


@pytest.mark.parametrize(
    "url", ["https://ghe.example/api/v3", "http://127.0.0.1:9", "http://localhost", "http://[::1]"]
)
def test_https_and_loopback_are_taken(url):
    assert Settings({"GITHUB_API_URL": f"{url}/"}).api_url == url


@pytest.mark.parametrize(
    "url", ["http://ghe.example", "http://127.0.0.1.example", "http://127.0.0.1@ghe.example", "ghe.example", "https://"]
)
def test_any_other_url_is_refused_by_name(url):
    with pytest.raises(SettingError, match="GITHUB_OIDC_ISSUER must be an https URL"):
        _ = GitHubActions().issuer(Settings({"GITHUB_OIDC_ISSUER": url}))


def test_the_api_follows_an_enterprise_server():
    assert Settings({}).api_url == "https://api.github.com"
    assert Settings({"GITHUB_SERVER_URL": "https://ghe.example"}).api_url == "https://ghe.example/api/v3"


def test_the_allowlist_is_a_blob_url_or_a_path():
    def source(value):
        return Settings({"ALLOWLIST_URL": value}).allowlist_source

    blob = source("https://github.com/a/b/blob/main/.github/allowlist.yml?plain=1#L3")
    assert (blob.repo, blob.ref_and_path) == ("a/b", "main/.github/allowlist.yml")
    assert source("config/allowlist.yml") == Path("config/allowlist.yml")
    with pytest.raises(SettingError, match="<owner>/<repo>/blob/<ref>/<path>"):
        source("https://raw.githubusercontent.com/a/b/main/allowlist.yml")
