"""The stack's promises that no scenario can show."""

import json
import re
import tomllib

import pytest

from crcr.core.metrics import Measure
from crcr.tasks.model import LEASE_SECONDS
from tests.harness import template
from tests.harness.aws import admin
from tests.harness.story import running_relay
from tests.harness.template import ROOT, resources, translated


@pytest.fixture
def aws(tmp_path):
    with running_relay("aws", tmp_path) as relay:
        yield relay


def test_tables_expire_items_can_be_restored_and_outlive_the_stack():
    for name, table in resources("AWS::DynamoDB::Table").items():
        assert table["TimeToLiveSpecification"] == {"AttributeName": "expires_at", "Enabled": True}
        assert table["PointInTimeRecoverySpecification"]["PointInTimeRecoveryEnabled"]
        assert translated()["Resources"][name]["DeletionPolicy"].startswith("Retain")
        assert translated()["Resources"][name]["UpdateReplacePolicy"] == "Retain"


def test_the_api_is_throttled_on_routes_that_exist():
    (stage,) = resources("AWS::ApiGatewayV2::Stage").values()

    assert stage["DefaultRouteSettings"]["ThrottlingRateLimit"] > 0
    assert {tuple(route.split()) for route in stage["RouteSettings"]} <= template.routes().keys()


def test_each_function_has_its_own_role_and_logs_that_expire():
    functions = resources("AWS::Lambda::Function").values()

    assert len({str(function["Role"]) for function in functions}) == len(functions)
    for function in functions:
        assert "RetentionInDays" in resources("AWS::Logs::LogGroup")[function["LoggingConfig"]["LogGroup"]["Ref"]]


def test_a_worker_ends_before_its_claim_and_its_message_lapse():
    for mapping in resources("AWS::Lambda::EventSourceMapping").values():
        timeout = resources("AWS::Lambda::Function")[mapping["FunctionName"]["Ref"]]["Timeout"]
        queue = mapping["EventSourceArn"]["Fn::GetAtt"]
        queue = queue.partition(".")[0] if isinstance(queue, str) else queue[0]

        assert timeout < LEASE_SECONDS
        assert resources("AWS::Lambda::Function")[mapping["FunctionName"]["Ref"]]["RecursiveLoop"] == "Allow"
        assert resources("AWS::SQS::Queue")[queue]["VisibilityTimeout"] >= 6 * timeout


def test_no_role_has_a_wildcard_or_a_scan_and_the_two_endpoints_cannot_read_the_key(aws):
    stack = aws.back_end.stack
    for function in resources("AWS::Lambda::Function"):
        for action, resource in stack.grants(function):
            assert "*" not in action
            assert action != "dynamodb:Scan"
            assert "*" not in resource.partition("#")[0] or action.startswith("logs:")
    for function in "WebhookFunction", "CallbackFunction":
        assert stack.values["PrivateKeySecret"] not in {resource for _, resource in stack.grants(function)}


def test_the_webhook_may_write_just_the_kinds_of_item_that_it_stores(aws):
    with aws.workers_held():
        pr = aws.open_pr()
        suite = {"action": "rerequested", "check_suite": {"head_sha": pr.head_sha}}
        others = aws.upstream.emit("check_suite", suite), aws.upstream.emit("repository", {"action": "renamed"})
        stored = admin("dynamodb").scan(TableName="DispatchesTable")["Items"]
    granted = {resource for action, resource in aws.back_end.grants["WebhookFunction"] if "dynamodb" in action}

    assert [delivery.reply.status for delivery in (pr.opened, *others)] == [202] * 3
    table = aws.back_end.stack.values["DispatchesTable.Arn"]
    assert granted == {f"{table}#{item['pk']['S'].partition('#')[0]}#*" for item in stored}


def test_a_missing_permission_is_noticed(aws):
    aws.errors_expected = True
    grants = aws.back_end.grants["WebhookFunction"]
    grants -= {grant for grant in grants if grant[0] == "dynamodb:PutItem"}

    assert aws.open_pr().opened.reply.status == 503
    assert aws.back_end.denied.pop()[:2] == ("WebhookFunction", "dynamodb:PutItem")


def test_the_two_environments_are_separate_stacks():
    config = tomllib.loads((ROOT / "samconfig.toml").read_text())
    deployments = [config[name]["deploy"]["parameters"] for name in ("staging", "production")]

    assert len({deployment["stack_name"] for deployment in deployments}) == 2
    for deployment in deployments:
        assert {each.partition("=")[0] for each in deployment["parameter_overrides"]} <= {
            *template.source()["Parameters"]
        }


def test_each_alarm_tells_the_operators_and_has_its_entry_in_the_runbook():
    headings = re.findall("^### (.+)", (ROOT / "docs/operations.md").read_text(), re.MULTILINE)
    alarms = resources("AWS::CloudWatch::Alarm").values()

    assert {alarm["AlarmDescription"].partition("#")[2] for alarm in alarms} <= {
        heading.lower().replace(" ", "-") for heading in headings
    }
    assert [alarm["AlarmActions"] for alarm in alarms] == [[{"Ref": "OperatorsTopic"}]] * 10


def test_the_dashboard_shows_every_alarm_and_metric_and_no_alarm_waits_for_a_misspelt_one():
    (dashboard,) = resources("AWS::CloudWatch::Dashboard").values()
    status, *charts = (widget["properties"] for widget in json.loads(dashboard["DashboardBody"]["Fn::Sub"])["widgets"])
    alarms = resources("AWS::CloudWatch::Alarm")
    summed = (part["MetricStat"]["Metric"] for alarm in alarms.values() for part in alarm.get("Metrics", [])[1:])

    assert status["alarms"] == [f"${{{name}.Arn}}" for name in alarms]
    assert {metric[1] for chart in charts for metric in chart["metrics"] if metric[0] == "crcr"} == set(Measure)
    assert {each["MetricName"] for each in [*alarms.values(), *summed] if each.get("Namespace") == "crcr"} <= set(
        Measure
    )
