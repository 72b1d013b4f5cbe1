"""What the relay measures in a fault, against the thresholds of the template's alarms."""

import logging

import pytest

from crcr.core.log import logger
from tests.harness.story import CREATE_CHECK, DISPATCH, FOREVER
from tests.harness.template import resources

pytestmark = pytest.mark.parametrize("relay", ["embedded"], indirect=True)


@pytest.fixture(autouse=True)
def _measures_logged():
    """The embedded relay logs each measure, for debugging."""
    level = logger.log_level
    logger.setLevel(logging.DEBUG)
    yield
    logger.setLevel(level)


def measured(relay, alarm):
    name = resources("AWS::CloudWatch::Alarm")[alarm]["MetricName"]
    return [line["value"] for line in relay.logs.lines if line.get("measure") == name]


def has_fired(relay, alarm):
    return max(measured(relay, alarm), default=0) >= resources("AWS::CloudWatch::Alarm")[alarm]["Threshold"]


@pytest.mark.parametrize("status", [403, 502])
def test_checks_that_cannot_be_written_raise_an_alarm(relay, npu, status):
    relay.github.fail(CREATE_CHECK, status, times=FOREVER)
    relay.open_pr()
    relay.clock.advance(minutes=9)
    assert not has_fired(relay, "FailingChecksAlarm")
    relay.clock.advance(minutes=17)
    assert has_fired(relay, "FailingChecksAlarm")


def test_a_backends_own_fault_does_not(relay, npu):
    relay.errors_expected = True
    relay.github.fail(DISPATCH, 422, "No such event", times=FOREVER)
    relay.sandbox.world.uninstall(relay.backend("acme/gone", level="L4").repo)
    relay.open_pr()
    relay.clock.advance(minutes=26)

    assert measured(relay, "FailingChecksAlarm") == []


def test_nor_does_one_failure_after_a_long_wait_for_a_rate_limit(relay, npu):
    relay.github.fail(CREATE_CHECK, 429, headers={"retry-after": "1800"})
    relay.github.fail(CREATE_CHECK, 502)
    relay.open_pr()
    relay.clock.jump(seconds=1802)
    relay.drain()

    assert [call.answer.status for call in relay.github.calls(CREATE_CHECK)] == [429, 502]
    assert not has_fired(relay, "FailingChecksAlarm")


def test_a_wrong_webhook_secret_raises_an_alarm_while_a_redelivery_is_left(relay, npu):
    relay.sandbox.world.webhook_secret = "not the relay's"
    relay.open_pr()
    relay.clock.advance(minutes=2)
    (delivery,) = relay.upstream.asked_for_again()
    relay.upstream.deliver(delivery)
    assert not has_fired(relay, "RefusedWebhooksAlarm")

    relay.clock.advance(minutes=15)
    assert has_fired(relay, "RefusedWebhooksAlarm")


def test_the_quota_alarm_holds_while_the_relay_makes_no_calls(relay, npu):
    limits = relay.sandbox.world.limits
    limits.calls_per_hour = 600
    for _ in range(594):
        limits.spend_call(relay.upstream.repo.installation.id)
    relay.open_pr()
    until_paused = measured(relay, "LowQuotaAlarm")
    relay.errors_expected = True
    relay.clock.advance(minutes=10)

    assert (measured(relay, "LowQuotaAlarm"), until_paused[-1] < 10) == (until_paused, True)
    assert resources("AWS::CloudWatch::Alarm")["LowQuotaAlarm"]["TreatMissingData"] == "ignore"
    assert "rate limit" in relay.get("/health").json["allowlist"]["error"]
    relay.clock.advance(hours=1)
    assert measured(relay, "LowQuotaAlarm")[-1] > 10
