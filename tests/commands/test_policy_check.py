import json

from typer.testing import CliRunner

from crcr_cli.main import app
from tests.harness.template import ROOT


def check(*arguments):
    return CliRunner().invoke(app, ["policy", "check", *map(str, arguments)])


def test_the_two_examples_agree():
    result = check(ROOT / "policy.yml", "--allowlist", ROOT / "allowlist.yml", "--json")

    assert (result.exit_code, json.loads(result.stdout)["warnings"]) == (0, [])
    assert json.loads(result.stdout)["policy"]["timeout"] == 6 * 3600


def test_it_warns_of_what_the_allowlist_does_not_match(tmp_path):
    (tmp_path / "policy.yml").write_text("repos:\n  bigchip/framework-xp: {required_workflows: CI}")
    result = check(tmp_path / "policy.yml", "--allowlist", ROOT / "allowlist.yml")

    assert result.exit_code == 0
    assert "bigchip/framework-xp has a policy, but is not in the allowlist" in result.stderr
    assert "bigchip/framework-xpu is at L4 with no required_workflows" in result.stderr


def test_an_error_exits_with_1_and_gives_the_line(tmp_path):
    (tmp_path / "policy.yml").write_text("\ngate: sometimes")
    result = check(tmp_path / "policy.yml", "--json")

    assert (result.exit_code, json.loads(result.stdout)["line"]) == (1, 2)
