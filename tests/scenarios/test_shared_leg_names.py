"""Buildkite matrix legs that report under one name, in the metrics and the advice."""

import pytest

from crcr_sandbox.buildkite import ORGANIZATION, Pipeline
from tests.harness.pages import Reader
from tests.harness.story import running_relay


@pytest.fixture(params=["embedded", "aws"])
def relay(request, tmp_path):
    def settings(sandbox):
        providers = f"providers: {{buildkite: {{repo_map: {{{ORGANIZATION}/{Pipeline.id}: acme/npu}}}}}}"
        return {"CI_PROVIDERS_URL": sandbox.publish_providers(providers.encode())}

    with running_relay(request.param, tmp_path, settings=settings) as story:
        yield story


@pytest.mark.parametrize("order", [("failure", "success"), ("success", "failure")])
def test_a_leg_that_passes_hides_no_failure_and_makes_none_flaky(relay, npu, pr, order):
    build = Pipeline(npu, relay.sandbox.buildkite).new_build(pr)
    for conclusion in order:
        build.job().finish(conclusion)
        relay.clock.jump(seconds=10)
    relay.evaluate()

    metrics = relay.scorecard(npu)["metrics"]
    assert (len(relay.jobs(npu)), metrics["jobs"], metrics["pass_rate"]) == (2, 2, 0.5)
    assert {job["blame"] for job in relay.jobs(npu)} == {"unknown", None}
    assert "Flaky" not in Reader(relay).get(f"/pr/{pr.number}").text
