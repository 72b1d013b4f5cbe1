"""What docs/backup.md says of a relay whose data has gone back in time, while GitHub has not."""

from contextlib import suppress

import pytest

from crcr_sandbox.keys import private_pem
from tests.harness.aws import admin
from tests.harness.story import state
from tests.harness.template import resources

pytestmark = pytest.mark.parametrize("relay", ["aws"], indirect=True)


def backup():
    return {table: admin("dynamodb").scan(TableName=table)["Items"] for table in resources("AWS::DynamoDB::Table")}


def restore(relay, tables):
    for table, items in backup().items():
        for item in items:
            admin("dynamodb").delete_item(TableName=table, Key={name: item[name] for name in ("pk", "sk")})
        for item in tables.get(table, []):
            admin("dynamodb").put_item(TableName=table, Item=item)
    relay.back_end.restart()


def test_a_new_stack_that_gets_the_key_after_its_data_leaves_the_gates_alone(relay, npu, pr):
    relay.errors_expected = True
    npu.complete(pr)
    relay.clock.advance(minutes=3)
    kept, calls = backup(), len(relay.github.calls())

    restore(relay, {})
    relay.back_end.set_secret("GITHUB_APP_PRIVATE_KEY", " ")
    for _ in range(2):
        relay.clock.jump(minutes=5)
        with suppress(ExceptionGroup):  # the sweep fails in part, for want of the key
            relay.sweep()
        relay.drain()
    assert len(relay.github.calls()) == calls

    restore(relay, kept)
    relay.back_end.set_secret("GITHUB_APP_PRIVATE_KEY", private_pem(relay.sandbox.world.app_key))
    relay.clock.advance(minutes=1)
    assert (state(pr.gate), relay.get("/health").status) == ("success", 200)


def test_closing_and_reopening_finds_a_gate_that_was_made_since_the_backup(relay, npu, pr):
    kept = backup()
    npu.complete(pr, "failure")
    relay.clock.advance(minutes=3)
    npu.run(pr).rerun().start()
    restore(relay, kept)
    relay.sweep()

    pr.close()
    relay.clock.jump(seconds=1)
    pr.reopen()
    npu.complete(pr)
    assert {name: state(check) for name, check in pr.checks.items()} == {
        "crcr/gate": "success",
        "crcr/acme/npu/CI/test": "success",
    }


def test_a_gate_that_was_completed_since_the_backup_is_replaced_when_github_refuses_to_reopen_it(relay, npu, pr):
    relay.errors_expected = True
    kept = backup()
    npu.complete(pr)
    restore(relay, kept)

    npu.new_run(pr).start()
    relay.clock.advance(seconds=5)
    assert state(pr.gate) == "pending"
