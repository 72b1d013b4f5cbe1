import json
import resource
import sqlite3
import threading
from contextlib import closing

import pytest
from typer.testing import CliRunner

from crcr.storage.tables import Item, Key, TableName
from crcr_cli.embedded.sqlite import FORMAT_VERSION, Database
from crcr_cli.main import app
from tests.harness.processes import crcr, eventually, serving


def backup(*arguments):
    return CliRunner().invoke(app, ["backup", *map(str, arguments)])


def fill(data, body=b"precious", items=200):
    data.mkdir()
    with closing(Database(data / "crcr.sqlite3")) as database:
        database.execute("PRAGMA synchronous = OFF", [])
        for number in range(items):
            database.table(TableName.JOBS).put(Item(Key("jobs", str(number)), 1, body))
    return data


def sql(file, statement):
    with closing(sqlite3.connect(file, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != "crcr.lock"}


@pytest.fixture
def file(tmp_path):
    assert backup("create", tmp_path / "backup", "--data", fill(tmp_path / "original")).exit_code == 0
    return tmp_path / "backup"


@pytest.mark.slow
def test_a_relay_carries_on_from_a_backup_that_was_taken_while_it_ran(sandbox, tmp_path):
    sandbox.publish_allowlist(b"L4: [acme/npu]")
    npu, data, file = sandbox.backend("acme/npu"), tmp_path / "data", tmp_path / "backup"
    with serving(sandbox, tmp_path):
        before = sandbox.upstream.open_pr()
        eventually(lambda: len(npu.received) == 1)
        assert backup("create", file, "--data", data).exit_code == 0
        after = sandbox.upstream.open_pr()
        eventually(lambda: len(npu.received) == 2)

        in_use = backup("restore", file, "--data", data, "--replace")
        assert (in_use.exit_code, "`crcr serve` is using" in in_use.stderr) == (1, True)

    # It was killed, so the later pull request is in a log that must not be played into the restored file.
    assert (data / "crcr.sqlite3-wal").stat().st_size > 0
    set_aside = json.loads(backup("restore", file, "--data", data, "--replace", "--json").stdout)["set_aside"]
    assert sql(f"{set_aside}/crcr.sqlite3", f"SELECT 1 FROM dispatches WHERE pk || sk LIKE '%{after.opened.id}%'")
    with serving(sandbox, tmp_path):
        assert npu.complete(before).status == 200
        eventually(lambda: before.gate and before.gate.conclusion == "success")

        assert npu.complete(after).status == 400
        after.close()
        reopened = after.reopen()
        eventually(lambda: reopened.id in [each["delivery_id"] for each in npu.received])
        assert npu.complete(reopened).status == 200
        eventually(lambda: after.gate and after.gate.conclusion == "success")


def test_a_backup_is_one_private_file_with_one_moment_of_a_busy_database(tmp_path):
    data, done = fill(tmp_path / "data", bytes(2_000), items=2_000), threading.Event()
    file = tmp_path / "backups" / "busy"

    def keep_writing():
        while not done.is_set():
            database.execute("UPDATE jobs SET version = version + 1 WHERE sk IN ('0', '1999')", [])

    with closing(Database(data / "crcr.sqlite3")) as database:
        writer = threading.Thread(target=keep_writing)
        writer.start()
        eventually(lambda: database.table(TableName.JOBS).get(Key("jobs", "0")).version > 1)
        result = backup("create", file, "--data", data, "--json")
        done.set()
        writer.join()

    assert json.loads(result.stdout)["items"] == 2_000
    first, last = sql(file, "SELECT version FROM jobs WHERE sk IN ('0', '1999')")
    assert first == last > (1,)
    assert (list(file.parent.iterdir()), file.stat().st_mode & 0o777) == ([file], 0o600)
    assert file.parent.stat().st_mode & 0o777 == 0o700


def test_a_backup_that_does_not_fit_leaves_nothing(tmp_path):
    data = fill(tmp_path / "data", bytes(2_000))
    (tmp_path / "backups").mkdir()
    small_disk = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))  # noqa: E731
    result = crcr("backup", "create", tmp_path / "backups" / "cut", "--data", data, preexec_fn=small_disk)

    assert (result.returncode, "cannot back" in result.stderr) == (1, True)
    assert list((tmp_path / "backups").iterdir()) == []


@pytest.mark.parametrize(
    ("target", "data", "cause"),
    [
        ("backup", "original", "exists already"),
        ("new", "absent", "has no crcr.sqlite3"),
        ("backup/below", "original", "Not a directory"),
    ],
)
def test_a_backup_that_cannot_be_taken_says_why(file, tmp_path, target, data, cause):
    before = file.read_bytes()
    result = backup("create", tmp_path / target, "--data", tmp_path / data)

    assert (result.exit_code, cause in result.stderr, file.read_bytes()) == (1, True, before)


def test_data_is_replaced_only_on_request_and_can_be_put_back(file, tmp_path):
    data = fill(tmp_path / "data", b"newer")
    before = files_in(data)
    refused = backup("restore", file, "--data", data)
    assert (refused.exit_code, "--replace" in refused.stderr, files_in(data)) == (1, True, before)

    assert "Restored 200 items" in backup("restore", file, "--data", data, "--replace").stdout
    assert sql(data / "crcr.sqlite3", "SELECT DISTINCT body FROM jobs") == [(b"precious",)]
    assert backup("create", tmp_path / "of-the-restored", "--data", data).exit_code == 0

    (set_aside,) = data.glob("replaced-*/crcr.sqlite3")
    assert backup("restore", set_aside, "--data", data, "--replace").exit_code == 0
    assert sql(data / "crcr.sqlite3", "SELECT DISTINCT body FROM jobs") == [(b"newer",)]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda file: file.write_bytes(file.read_bytes()[:-5_000]), "is damaged"),
        (lambda file: file.write_bytes(file.read_bytes().replace(b"precious", b"specious")), "checksum"),
        (lambda file: file.write_bytes(file.read_bytes().replace(b"jobs199", b"jobs999", 1)), "is damaged"),
        (lambda file: file.write_text("L4: [acme/npu]"), "not a database"),
        (lambda file: file.write_bytes(b""), "not crcr's data"),
        (lambda file: file.unlink(), "there is no file"),
        (lambda file: sql(file, f"PRAGMA user_version = {FORMAT_VERSION + 1}"), "upgrade crcr"),
    ],
)
def test_a_file_that_cannot_be_trusted_changes_nothing(file, tmp_path, spoil, cause):
    spoil(file)
    before = files_in(tmp_path)
    for data in "original", "new":
        result = backup("restore", file, "--data", tmp_path / data, "--replace")
        assert (result.exit_code, cause in result.stderr) == (1, True), result.stderr

    assert (files_in(tmp_path), (tmp_path / "new").exists()) == (before, False)


def test_a_file_from_before_formats_were_marked_is_format_1(tmp_path):
    old = fill(tmp_path / "old") / "crcr.sqlite3"
    sql(old, "PRAGMA user_version = 0")
    assert backup("restore", old, "--data", tmp_path / "data").exit_code == 0

    with closing(Database(tmp_path / "data" / "crcr.sqlite3")) as database:
        assert database.table(TableName.JOBS).get(Key("jobs", "7")).body == b"precious"
        assert database.execute("PRAGMA user_version", []) == [(1,)]


def test_the_server_leaves_a_newer_format_untouched(sandbox, tmp_path):
    sql(tmp_path / "crcr.sqlite3", f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    before = files_in(tmp_path)
    result = crcr("serve", "--port", 0, "--data", tmp_path, settings=sandbox.settings())

    assert (result.returncode, f"has format {FORMAT_VERSION + 1}" in result.stderr) == (1, True)
    assert files_in(tmp_path) == before
