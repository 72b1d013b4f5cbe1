"""The steps of docs/migration.md, with its own files and commands, against each back end."""

import json
import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from crcr_cli.demo.generate import Character, generate
from crcr_cli.env_file import update_env_file
from crcr_cli.main import app
from crcr_sandbox.world import APP_ID
from tests.config.test_pipelines_reader import BOTH_HEADINGS
from tests.harness.aws import admin
from tests.harness.loopback import on_loopback
from tests.harness.manual import examples
from tests.harness.registering import STACK, stack_in_moto
from tests.harness.story import COMMENT, running_relay, state
from tests.scenarios.test_cutover import CHECK, old_run

POLICY, ACTION, CUTOVER = examples("migration.md", "yaml")
FILE_CHECKS, IMPORT, WRAPPER, MIGRATION_CHECK, _ = examples("migration.md", "sh")
(QUERY,) = examples("migration.md", "sql")
FOLDER = Path(shlex.split(MIGRATION_CHECK)[-1])
IN_THE_MANUAL, OLD = "https://relay.example.org", "https://old.lambda-url.us-east-1.on.aws"
ALLOWLIST = "L4: [acme/npu: ana]"
PROVIDERS = BOTH_HEADINGS.replace("acme/a", "acme/npu")
WORKFLOW = """
on: {repository_dispatch: {types: [pull_request]}}
permissions: {id-token: write}
jobs:
  test:
    steps:
      - uses: example/test-infra/.github/actions/cross-repo-ci-relay-callback@%s
        with: {status: completed, %s}
"""


@pytest.fixture(params=["embedded", "aws"])
def relay(request, tmp_path):
    def settings(sandbox):
        return sandbox.hud_settings() | {"CI_PROVIDERS_URL": sandbox.publish_providers(PROVIDERS.encode())}

    with running_relay(request.param, tmp_path, settings=settings) as story:
        yield story


class Operator:
    def __init__(self, relay, url):
        self.relay, self.url, sandbox = relay, url, relay.sandbox
        self.npu = sandbox.backend("acme/npu")
        self.settings = sandbox.settings() | sandbox.hud_settings() | {"PUBLIC_URL": url}
        self.settings["CI_PROVIDERS_URL"] = sandbox.publish_providers(PROVIDERS.encode())
        for repo in "acme/npu", "acme/infra":
            self.give_workflow(repo)
        self.publish_policy(POLICY + CUTOVER)
        self.edit_action(url)

    def publish_policy(self, text):
        self.settings["POLICY_URL"] = self.relay.sandbox.publish_policy(text.encode())
        self.relay.publish_allowlist(ALLOWLIST)

    def give_workflow(self, repo, ref="main", inputs=""):
        files = self.relay.sandbox.world.repo(repo).files
        files["main", ".github/workflows/ci.yml"] = (WORKFLOW % (ref, inputs)).encode()

    def edit_action(self, url, without=""):
        FOLDER.mkdir(parents=True, exist_ok=True)
        for name, text in {"action.yml": ACTION, "report_callback_buildkite.sh": WRAPPER}.items():
            (FOLDER / name).write_text(text.replace(IN_THE_MANUAL, url).replace(without, ""))

    def import_history(self):
        columns = re.findall(r"\w+", QUERY.partition("FROM")[0])[1:]
        rows = generate([Character("acme/npu", "L4")], self.relay.clock.now - 7_200, days=1, events_a_day=2)
        lines = (json.dumps({name: row.get(name, 0) for name in columns}) + "\n" for row in rows)
        Path("hud-export.jsonl").write_text("".join(lines))
        for line in IMPORT.splitlines():
            assert (result := self.run(line)).exit_code == 0, result.output

    def run(self, line):
        environment = {"CRCR_URL": self.url, "GITHUB_TOKEN": self.relay.maintainer, "GH_TOKEN": None, "PATH": ""}
        return CliRunner().invoke(app, shlex.split(line)[1:], env=environment, catch_exceptions=False)

    def check(self, flags="--json", source="--env-file crcr.env"):
        Path("crcr.env").unlink(missing_ok=True)
        update_env_file(Path("crcr.env"), self.settings)
        return self.run(f"{MIGRATION_CHECK.replace('--stack crcr-production', source)} {flags}")

    def found(self, wanted="broken", flags="", **options):
        result = self.check(f"--json {flags}", **options)
        answer = json.loads(result.stdout)
        links = [*answer["relay"], *(link for each in answer["repos"] for link in each["links"])]
        assert result.exit_code == (not answer["ok"]) == any(link["state"] == "broken" for link in links)
        return {link["link"]: link["found"] for link in links if link["state"] == wanted}


@pytest.fixture
def operator(relay, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with on_loopback(relay) as url:
        yield Operator(relay, url)


def test_the_documented_steps_move_a_running_job_and_lose_nothing(relay, operator):
    Path("allowlist.yml").write_text(ALLOWLIST)
    Path("ci_providers.yml").write_text(PROVIDERS)
    assert [operator.run(line).exit_code for line in FILE_CHECKS.splitlines()] == [0, 0]
    operator.publish_policy(POLICY)
    operator.edit_action(OLD)
    assert set(operator.found()) == {"history", "cutover", "action", "buildkite"}

    operator.import_history()
    operator.edit_action(operator.url)
    operator.publish_policy(POLICY + CUTOVER)
    ready = operator.check(flags="")
    assert (ready.exit_code, "Ready to switch" in ready.stdout) == (0, True), ready.output
    assert (relay.sandbox.world.hud_table, operator.npu.received) == ({}, [])

    path = re.search(f"{IN_THE_MANUAL}(\\S+)", ACTION)[1]
    before, run = old_run(relay, operator.npu)
    assert run.send(run.report(conclusion="failure"), path=path).status == 200
    after = relay.open_pr()
    operator.npu.finish(after)
    assert [state(pr.checks[CHECK]) for pr in (before, after)] == ["failure", "success"]
    assert [row["conclusion"] for row in relay.sandbox.world.hud_table.values()] == ["failure", "success"]
    assert (relay.github.calls(COMMENT), after.gate) == ([], None)


def test_it_names_each_setting_that_would_spoil_the_switch(relay, operator):
    operator.publish_policy("cutover: {until: 2026-05-04 11:00}")
    operator.edit_action(operator.url, without="?results=objects")
    operator.settings["HUD_API_URL"] = ""
    assert set(operator.found()) == {"hud", "history", "mentions", "gate", "cutover", "action"}
    assert set(operator.found(flags="--no-hud")) == {"gate", "cutover", "action"}

    operator.settings |= relay.sandbox.hud_settings() | {"HUD_BOT_KEY": "wrong"}
    operator.edit_action(operator.url, without=",pipeline_id")
    found = operator.found()
    assert ("401" in found["hud"], "which pipeline" in found["buildkite"]) == (True, True)

    relay.errors_expected = True
    relay.sandbox.publish_providers(b"providers: [")
    operator.settings |= relay.sandbox.hud_settings()
    operator.settings["HUD_API_URL"] += "/crcr/results"
    (FOLDER / "action.yml").unlink()
    found = operator.found()
    assert ("404" in found["hud"], "YAML" in found["ci_providers"], "action.yml" in found["action"]) == (True,) * 3


def test_it_names_a_backend_or_delegate_that_would_not_follow_the_default_address(relay, operator):
    def said(*step, repo="acme/npu", wanted="broken"):
        operator.give_workflow(repo, *step)
        return operator.found(wanted).get("address", "")

    for ref, url in {"a" * 40: OLD, "b" * 40: operator.url}.items():
        files = relay.sandbox.world.repo("example/test-infra").files
        files[ref, f"{Path(*FOLDER.parts[1:])}/action.yml"] = ACTION.replace(IN_THE_MANUAL, url).encode()

    assert f"reports to {OLD}" in said("main", f"callback-url: {OLD}/github/callback/")
    assert "pins the action at aaaa" in said("a" * 40)
    assert "vars.RELAY" in said("main", "callback-url: '${{ vars.RELAY }}'", wanted="warning")
    assert said("b" * 40) == said("a" * 40, f"callback-url: {operator.url}/github/callback/") == ""
    assert "pins the action" in said("a" * 40, repo="acme/infra")


@pytest.mark.slow
@pytest.mark.parametrize("relay", ["embedded"], indirect=True)
def test_it_takes_its_settings_from_a_stack(relay, operator):
    operator.import_history()
    settings = operator.settings
    named = {"PolicyUrl": "POLICY_URL", "CiProvidersUrl": "CI_PROVIDERS_URL", "HudApiUrl": "HUD_API_URL"}
    parameters = {parameter: settings[name] for parameter, name in named.items()}
    with stack_in_moto(relay.sandbox, operator.url, GitHubAppId=str(APP_ID), **parameters) as secrets:
        put = admin("secretsmanager").put_secret_value
        put(SecretId=secrets["PrivateKeySecretArn"], SecretString=settings["GITHUB_APP_PRIVATE_KEY"])
        assert set(operator.found(source=f"--stack {STACK}")) == {"hud"}

        put(SecretId=secrets["HudKeySecretArn"], SecretString=settings["HUD_BOT_KEY"])
        assert operator.found(source=f"--stack {STACK}") == {}
