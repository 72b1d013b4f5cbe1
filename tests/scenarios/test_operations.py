import json

import pytest

from crcr.core.metrics import Measure
from crcr_sandbox.exchange import Answer
from crcr_sandbox.keys import key_named, private_pem
from tests.harness.story import CREATE_CHECK, DISPATCH, FOREVER, running_relay, state


def given_up(relay):
    work, cursor = [], ""
    while cursor is not None:
        page = relay.manage("GET", f"/given-up?cursor={cursor}").json
        work, cursor = work + page["work"], page["next"]
    return work


def replay(relay, work, token=None):
    return relay.manage("POST", "/replay", {"handles": [each["handle"] for each in work]}, token)


def spend_quota(relay, calls):
    for _ in range(calls):
        relay.sandbox.world.limits.spend_call(relay.upstream.repo.installation.id)


def test_the_webhook_secret_rotates_without_a_refused_event(relay, npu):
    world, old, new = relay.sandbox.world, relay.sandbox.world.webhook_secret, "the new secret"

    def answer_under(secret):
        world.webhook_secret = secret
        return relay.open_pr().opened.reply.status

    assert answer_under(old) == 202
    relay.back_end.set_secret("GITHUB_APP_SECRET", f"{old}\r\n\n{new}\n")
    relay.clock.jump(seconds=61)
    assert [answer_under(secret) for secret in (old, new, "")] == [202, 202, 401]
    relay.back_end.set_secret("GITHUB_APP_SECRET", new)
    relay.clock.jump(seconds=61)
    assert [answer_under(secret) for secret in (old, new)] == [401, 202]
    assert len(npu.received) == 4
    relay.sweep()


@pytest.mark.parametrize("old_key_goes", ["last", "too early"])
def test_the_apps_key_rotates_without_a_lost_event(relay, npu, pr, old_key_goes):
    relay.errors_expected = old_key_goes == "too early"
    world, new = relay.sandbox.world, key_named("the App's second key")
    world.app_key, world.other_app_keys = new, [world.app_key] if old_key_goes == "last" else []
    relay.clock.jump(hours=1)
    during = relay.open_pr()
    assert len(npu.received) == (2 if old_key_goes == "last" else 1)

    relay.back_end.set_secret("GITHUB_APP_PRIVATE_KEY", private_pem(new))
    relay.clock.advance(minutes=3)
    world.other_app_keys = []
    relay.clock.advance(hours=1)
    after = relay.open_pr()

    assert (len(npu.received), state(during.gate), state(after.gate)) == (3, "pending", "pending")
    assert relay.get("/health").status == 200


def test_a_replayed_dispatch_is_sent_unless_superseded_and_its_gate_waits_again(relay, npu):
    relay.errors_expected = True
    relay.sandbox.world.uninstall(npu.repo)
    pr = relay.open_pr()
    relay.clock.advance(minutes=30)
    latest = pr.push()
    relay.clock.advance(seconds=10)
    work = given_up(relay)
    assert [(each["kind"], each["repo"], each["pr_number"]) for each in work] == [
        ("dispatch", "acme/npu", pr.number)
    ] * 2
    assert ("not installed" in work[0]["cause"], state(pr.gate)) == (True, "failure")

    relay.sandbox.world.install(npu.repo)
    assert replay(relay, work, relay.sandbox.sign_in("eve")).status == 403
    assert relay.manage("GET", "/given-up", token="").status == 401
    assert [replay(relay, work).json["replayed"] for _ in range(2)] == [2, 0]
    relay.clock.advance(seconds=10)
    assert ([each["delivery_id"] for each in npu.received], state(pr.gate), given_up(relay)) == (
        [latest.id],
        "pending",
        [],
    )


def test_what_was_given_up_is_paged_whole_and_a_made_up_handle_is_refused(embedded):
    embedded.errors_expected = True
    embedded.backends([f"acme/repo{number}" for number in range(55)])
    embedded.github.fail(DISPATCH, 422, "client_payload is too large.", times=FOREVER)
    for _ in range(2):
        embedded.open_pr()
        embedded.clock.jump(seconds=1)

    assert len({each["id"] for each in given_up(embedded)}) == len(given_up(embedded)) == 110
    assert replay(embedded, [{"handle": "bm90IG9uZQ=="}]).status == 400


def test_when_the_hourly_quota_runs_short_starts_are_dropped_and_results_and_gates_go(relay, npu, pr):
    relay.sandbox.world.limits.calls_per_hour = 200
    npu.start(pr, "early")
    spend_quota(relay, 100)
    npu.finish(pr, "lint")
    npu.start(pr, "late")
    npu.start(pr, "slow")
    pr.add_label("any")
    assert [name.rpartition("/")[2] for name in pr.checks] == ["gate", "early", "lint"]

    npu.finish(pr, "early")
    npu.finish(pr, "late", "failure")
    assert [state(check) for check in pr.checks.values()] == ["failure", "success", "success", "failure"]

    relay.clock.advance(minutes=61)
    npu.start(pr, "next hour")
    assert [name.rpartition("/")[2] for name in pr.checks][4:] == ["next hour"]


@pytest.mark.slow
def test_starts_leave_a_fifth_of_the_minutes_writes_to_gates_and_results(embedded):
    npu = embedded.backend("acme/npu", level="L4")
    embedded.publish_policy(pace={"check_writes_per_minute": 5})
    pr = embedded.open_pr()
    for number in range(40):
        npu.start(pr, f"job {number}")
    assert len(embedded.github.calls(CREATE_CHECK)) == 4
    assert state(embedded.open_pr().gate) == "pending"

    embedded.clock.advance(minutes=15)
    assert 4 < len(pr.checks) < 30
    for number in range(40):
        npu.finish(pr, f"job {number}")
    embedded.clock.advance(minutes=10)
    assert [state(check) for name, check in pr.checks.items() if name != "crcr/gate"] == ["success"] * 40


@pytest.mark.slow
def test_every_metric_is_written_in_cloudwatchs_embedded_format(tmp_path, capsys):
    with running_relay("aws", tmp_path) as relay:
        relay.errors_expected = True
        npu = relay.backend("acme/npu", level="L4")
        relay.sandbox.world.limits.calls_per_hour = 200
        relay.github.fail(DISPATCH)
        pr = relay.open_pr()
        relay.clock.advance(seconds=1)
        npu.start(pr)
        with relay.outage("queue"):
            npu.finish(pr)
        with relay.upstream.holding_webhooks():
            relay.upstream.log(relay.open_pr().opened, 0)
        relay.clock.jump(minutes=11)
        relay.publish_allowlist("L9:")
        spend_quota(relay, 110)
        npu.finish(pr, "lint")
        npu.start(pr, "dropped")
        relay.github.fail(DISPATCH, 422, "too large", times=2)
        relay.open_pr()
        relay.evaluate()
        # An answer that no reader expects stands for a bug.
        relay.github.fail(CREATE_CHECK)
        relay.github.intercept("GET .*/check-runs", lambda _: Answer(200, {}))
        npu.finish(pr, "unlucky")
        relay.clock.advance(seconds=1)
        relay.clock.jump(minutes=15)
        relay.drain()

    values = {}
    for line in (json.loads(line) for line in capsys.readouterr().out.splitlines() if '"_aws"' in line):
        (directive,) = line["_aws"]["CloudWatchMetrics"]
        assert (directive["Namespace"], directive["Dimensions"], line["service"]) == (
            "crcr",
            [["service"]],
            "crcr-test",
        )
        for metric in directive["Metrics"]:
            values.setdefault(metric["Name"], []).extend(line[metric["Name"]])
    assert values.keys() == set(Measure)
    assert (values["DispatchSeconds"], values["CheckSeconds"], max(values["OverdueSeconds"])) == ([1], [666], 666)
    assert (values["SyncFailures"][-1], min(values["QuotaPercent"]) < 50) == (1, True)


@pytest.mark.parametrize("relay", ["aws"], indirect=True)
def test_a_call_that_the_role_denies_inside_a_step_is_measured_as_failing(relay, npu, capsys):
    grants = relay.back_end.grants["ReportFunction"]
    grants.remove(("dynamodb:Query", relay.back_end.stack.values["JobsTable.Arn"]))
    relay.open_pr()
    for _ in range(10):
        relay.clock.jump(minutes=9)
        relay.drain()
    relay.back_end.denied.clear()

    lines = (json.loads(line) for line in capsys.readouterr().out.splitlines() if '"FailingSeconds"' in line)
    assert max(line["FailingSeconds"][0] for line in lines) >= 600
