"""`GET /metrics` of `crcr serve`."""

import math
import re

import yaml
from prometheus_client.parser import text_string_to_metric_families
from werkzeug.test import Client

from crcr.core.metrics import Measure
from crcr_cli.embedded.prometheus import PrometheusMetrics
from tests.harness.processes import eventually, serving
from tests.harness.story import DISPATCH
from tests.harness.template import ROOT, resources


def samples(text):
    families = text_string_to_metric_families(text)
    return {sample.name: sample.value for family in families for sample in family.samples if not sample.labels}


def test_a_scrape_counts_the_work_under_the_names_of_the_stack_and_names_no_repo(sandbox, tmp_path):
    sandbox.publish_allowlist(b"L4: [acme/npu]\nL1: [secret/project]")
    npu = sandbox.backend("acme/npu")
    sandbox.backend("secret/project")
    sandbox.world.limits.calls_per_hour = 5_000

    def scrape():
        return sandbox.wire.send("GET", "/metrics", {}, b"").body.decode()

    with serving(sandbox, tmp_path):
        assert samples(scrape())["crcr_DispatchSeconds_count"] == 0
        sandbox.api.fail(DISPATCH)
        pr = sandbox.upstream.open_pr()
        eventually(lambda: samples(scrape())["crcr_DispatchSeconds_count"] == 2)
        npu.start(pr)
        eventually(lambda: "crcr/acme/npu/CI/test" in pr.checks)
        npu.finish(pr)
        eventually(lambda: samples(scrape())["crcr_CheckSeconds_count"] == 1)
        text = scrape()

    now = samples(text)
    assert (now["crcr_Retries_total"], now["crcr_GivenUp_total"], now["crcr_SyncFailures"]) == (1, 0, 0)
    assert 90 < now["crcr_QuotaPercent"] <= 100
    assert {name.split("_")[1] for name in now if name.startswith("crcr_")} == set(Measure)
    assert not re.search("acme|npu|secret|framework", text)


def test_the_longest_failure_shows_for_twenty_minutes_and_an_unknown_quota_is_not_zero():
    times = [6000.0]
    metrics = PrometheusMetrics(lambda: times[-1])

    def value(name):
        return samples(Client(metrics.application).get("/").text)[name]

    metrics(Measure.FAILING_SECONDS, 700)
    times.append(6000 + 19 * 60)
    metrics(Measure.FAILING_SECONDS, 5)
    assert value("crcr_FailingSeconds") == 700

    times.append(6000 + 20 * 60)
    assert value("crcr_FailingSeconds") == 5
    assert math.isnan(value("crcr_QuotaPercent"))


def test_each_alarm_of_the_stack_has_a_rule_on_a_series_that_exists():
    rules = yaml.safe_load((ROOT / "deploy/alerts.yml").read_text())["groups"][0]["rules"]
    alarms = {name.removesuffix("Alarm") for name in resources("AWS::CloudWatch::Alarm")}
    series = samples(Client(PrometheusMetrics(lambda: 0).application).get("/").text)

    # Its queues are in memory, and the sweeper refills them.
    assert {rule["alert"].removeprefix("Crcr") for rule in rules} == alarms - {"DeadLetters"}
    assert {name for rule in rules for name in re.findall(r"crcr_\w+", rule["expr"])} <= series.keys()
