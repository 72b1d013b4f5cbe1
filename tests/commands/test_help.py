import typer
from typer.testing import CliRunner

from crcr_cli.main import app


def commands(group, path=()):
    yield path
    for name, command in getattr(group, "commands", {}).items():
        yield from commands(command, (*path, name))


def test_no_flag_is_shown_as_taking_a_value():
    helps = {path: CliRunner().invoke(app, [*path, "--help"]).output for path in commands(typer.main.get_command(app))}

    assert "--dry-run" in helps["downgrade",]
    assert [path for path, text in helps.items() if "<bool>" in text] == []
