"""What the tests of `crcr setup` and `crcr smoke` share: a browser for the manifest flow, and a stack in moto."""

import html
import json
import re
import webbrowser
from contextlib import contextmanager
from unittest import mock

import requests
from moto import mock_aws
from typer.testing import CliRunner

from crcr_cli.main import app
from tests.harness import template
from tests.harness.aws import admin

STACK = "crcr-staging"


def submit_form(url):
    """Presses the page's button, and returns the address to which GitHub sends the browser back."""
    page = requests.get(url, timeout=10).text
    action, manifest = (html.unescape(re.search(f'{name}="([^"]+)"', page)[1]) for name in ("action", "value"))
    # The sandbox reads a form's fields as JSON.
    return requests.post(action, json={"manifest": manifest}, allow_redirects=False, timeout=10).headers["Location"]


def agree(url):
    requests.get(submit_form(url), timeout=10).raise_for_status()


def run_setup(*arguments, in_browser=agree, environment=None):
    with mock.patch.object(webbrowser, "open", in_browser):
        return CliRunner().invoke(app, ["setup", *map(str, arguments)], env=environment, catch_exceptions=False)


@contextmanager
def stack_in_moto(sandbox, url, **parameters):
    """With the template's parameters, secrets and outputs. Gives the secrets' ARNs by output."""
    source = template.source()
    parameters |= {
        "UpstreamRepo": sandbox.upstream.repo.name,
        "AllowlistUrl": sandbox.settings()["ALLOWLIST_URL"],
        "GitHubServerUrl": sandbox.url,
        "GitHubApiUrl": sandbox.url,
    }
    with mock_aws(config={"core": {"reset_boto3_session": False}}):
        # moto's CloudFormation makes no secrets.
        arns = {}
        for name, secret in template.resources("AWS::SecretsManager::Secret").items():
            value = {"SecretString": "generated"} if "GenerateSecretString" in secret else {}
            arns[name] = admin("secretsmanager").create_secret(Name=name, **value)["ARN"]
        values = {name: output["Value"] for name, output in source["Outputs"].items()}
        outputs = {name: arns[value["Ref"]] for name, value in values.items() if value.get("Ref") in arns}
        body = {
            "Parameters": {name: {"Type": "String"} for name in source["Parameters"]},
            "Resources": {},
            "Outputs": {name: {"Value": value} for name, value in (outputs | {"Url": url}).items()},
        }
        defaults = {name: str(each.get("Default", "0")) for name, each in source["Parameters"].items()}
        admin("cloudformation").create_stack(
            StackName=STACK,
            TemplateBody=json.dumps(body),
            Parameters=[
                {"ParameterKey": key, "ParameterValue": value} for key, value in (defaults | parameters).items()
            ],
        )
        yield outputs
