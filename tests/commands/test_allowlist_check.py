import json

from typer.testing import CliRunner

from crcr_cli.main import app


def check(tmp_path, text, *flags):
    path = tmp_path / "allowlist.yml"
    if text is not None:
        path.write_text(text)
    return CliRunner().invoke(app, ["allowlist", "check", str(path), *flags])


def test_json_has_the_fixed_shape(tmp_path):
    result = check(tmp_path, "L3:\n  npu:\n    Acme/NPU: ana", "--json")

    row = {"repo": "Acme/NPU", "level": "L3", "device": "npu", "oncalls": ["ana"]}
    assert result.exit_code == 0
    assert json.loads(result.stdout) == {"repos": [row | {"events": ["pull_request", "nightly"]}], "warnings": []}


def test_people_get_a_table_and_the_warnings(tmp_path):
    result = check(tmp_path, "l3:\n  npu:\n    acme/npu: ana")

    assert result.exit_code == 0
    assert "ciflow/crcr/npu" in result.stdout
    assert "line 1: 'l3' is read as L3" in result.stderr


def test_an_error_exits_with_1_and_gives_the_line(tmp_path):
    assert "No such file" in check(tmp_path, None).stderr

    result = check(tmp_path, "L1:\n  - '[red]x'", "--json")
    assert (result.exit_code, json.loads(result.stdout)["line"]) == (1, 2)
    assert "line 2: expected a repo as owner/repo, found '[red]x'" in result.stderr
