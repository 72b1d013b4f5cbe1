"""What `/health`, `crcr status` and `crcr doctor` say of a file that cannot be loaded."""

import pytest
import requests
from typer.testing import CliRunner

from crcr.core.settings import Settings
from crcr_cli.embedded.server import EmbeddedRelay
from crcr_cli.main import app
from tests.harness.loopback import on_loopback
from tests.harness.story import running_relay

GOOD = {"allowlist": b"L2: [acme/npu]", "policy": b"gate: always", "ci_providers": b"buildkite: {o/p: acme/npu}"}
BAD = b"nonsense: [1]"


def publish(sandbox, name, content):
    publishers = {"allowlist": sandbox.publish_allowlist, "policy": sandbox.publish_policy}
    return publishers.get(name, sandbox.publish_providers)(content)


@pytest.fixture(params=["embedded", "aws"])
def relay(request, tmp_path):
    def settings(sandbox):
        urls = {name: publish(sandbox, name, content) for name, content in GOOD.items()}
        return {"CI_PROVIDERS_URL": urls["ci_providers"]}

    with running_relay(request.param, tmp_path, settings=settings) as story:
        story.errors_expected = True
        yield story


def said_at(url):
    """By each of the three, on one line."""
    environment = {"CRCR_URL": url, "GITHUB_TOKEN": None, "GH_TOKEN": None, "PATH": ""}
    texts = {command: CliRunner().invoke(app, [command], env=environment).output for command in ("status", "doctor")}
    texts["health"] = requests.get(f"{url}/health", timeout=30).text
    return {who: " ".join(text.split()) for who, text in texts.items()}


def said(relay):
    relay.clock.jump(seconds=6)
    relay.sweep()
    with on_loopback(relay) as url:
        return said_at(url)


@pytest.mark.parametrize("name", GOOD)
def test_a_file_that_has_never_loaded_is_said_to_be_so_and_has_no_last_good_copy(relay, name):
    publish(relay.sandbox, name, BAD)

    for who, text in said(relay).items():
        assert ("it has never loaded" if name == "ci_providers" else f"no {name} has been loaded") in text, who
        assert ("nonsense" in text, "last good" in text) == (True, False), who

    publish(relay.sandbox, name, GOOD[name])
    assert not [text for text in said(relay).values() if "never loaded" in text]
    publish(relay.sandbox, name, BAD)
    texts = said(relay)
    assert ["last good" in texts[who] for who in ("status", "doctor")] == [True, True]
    assert not [text for text in texts.values() if "never loaded" in text]


@pytest.mark.parametrize(("name", "setting"), [("policy", "POLICY_URL"), ("ci_providers", "CI_PROVIDERS_URL")])
def test_the_defaults_are_not_the_last_good_copy_of_a_file_that_is_named_later(sandbox, tmp_path, name, setting):
    sandbox.publish_allowlist(b"")
    for added in {}, {setting: publish(sandbox, name, BAD)}:
        server = EmbeddedRelay(Settings(sandbox.settings() | added), tmp_path, "127.0.0.1", 0)
        server.start()
        try:
            server.sweep()
            texts = said_at(server.url)
        finally:
            server.stop()

    for who, text in texts.items():
        assert ("it has never loaded" in text, "last good" in text) == (True, False), who


def test_a_provider_file_of_no_bytes_leaves_the_pipelines_mapped(relay):
    relay.sweep()
    relay.sandbox.publish_providers(b"")
    assert "last good ci_providers is in force" in said(relay)["status"]

    relay.sandbox.publish_providers(b"# none")
    assert "ci_providers" not in said(relay)["status"]
