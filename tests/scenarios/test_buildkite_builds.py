"""Matrix legs, retries and rebuilds on Buildkite."""

import uuid

import pytest

from crcr_sandbox.buildkite import ORGANIZATION, Pipeline
from tests.harness.story import running_relay, state

CHECK = "crcr/acme/npu/CI/test"
OTHER = str(uuid.UUID(int=3))
PROVIDERS = f"buildkite: {{{ORGANIZATION}/{Pipeline.id}: acme/npu, {ORGANIZATION}/{OTHER}: acme/npu}}"


@pytest.fixture(params=["embedded", "aws"])
def relay(request, tmp_path):
    def settings(sandbox):
        return {"CI_PROVIDERS_URL": sandbox.publish_providers(PROVIDERS.encode())}

    with running_relay(request.param, tmp_path, settings=settings) as story:
        yield story


@pytest.fixture
def pipeline(relay, npu):
    return Pipeline(npu, relay.sandbox.buildkite)


@pytest.mark.parametrize("first_try", ["failure", "success", None])
def test_the_retry_of_one_leg_hides_no_failure_of_another(relay, npu, pr, pipeline, first_try):
    build = pipeline.new_build(pr)
    failing, retried = build.job("test"), build.job("test")
    failing.finish("failure")
    reply = retried.finish(first_try) if first_try else retried.start()
    retried.retry().finish()
    build.job("summary").finish(final=True)

    assert "Give each matrix leg its own job_name" in reply.json["warnings"][0]
    assert len([job for job in relay.jobs(npu) if (job["job_name"], job["run_attempt"]) == ("test", 1)]) == 2
    assert (state(pr.gate), state(pr.checks[CHECK])) == ("failure", "failure")
    assert "Several jobs of this build report under this name" in pr.checks[CHECK].summary


@pytest.mark.parametrize("step_key", ["test", None])
def test_one_legs_pass_does_not_end_the_others(relay, npu, pr, pipeline, step_key):
    build = pipeline.new_build(pr)
    legs = [build.job(step_key), build.job(step_key)]
    for leg in legs * 2:
        leg.start(job_name="test")
    legs[1].finish(job_name="test", final=True)
    assert (state(pr.gate), state(pr.checks[CHECK])) == ("pending", "pending")

    legs[0].finish(job_name="test")
    assert (state(pr.gate), state(pr.checks[CHECK]), len(relay.jobs(npu))) == ("success", "success", 2)


def test_it_passes_once_every_failed_leg_has_been_retried(relay, npu, pr, pipeline):
    build = pipeline.new_build(pr)
    legs = [build.job("test"), build.job("test")]
    for leg in legs:
        leg.finish("failure")
    for leg in legs:
        leg.retry().finish()
    build.job("summary").finish(final=True)

    assert (state(pr.gate), state(pr.checks[CHECK])) == ("success", "success")


@pytest.mark.parametrize("keys", [("test", "report"), (None, None)])
def test_a_step_can_report_the_end_of_another(relay, npu, pr, pipeline, keys):
    build = pipeline.new_build(pr)
    build.job(keys[0]).start(job_name="test")
    build.job(keys[1]).finish(job_name="test", final=True)

    assert (state(pr.gate), len(relay.jobs(npu))) == ("success", 1)


@pytest.mark.parametrize("conclusions", [("failure", "success"), ("success", "failure")])
def test_of_two_builds_for_one_dispatch_the_later_number_is_the_newer(relay, npu, pr, pipeline, conclusions):
    older, newer = pipeline.new_build(pr), pipeline.new_build(pr)
    newer.job().finish(conclusions[1], final=True)
    relay.clock.jump(minutes=1)
    older.job().finish(conclusions[0], final=True)

    assert (state(pr.gate), state(pr.checks[CHECK])) == (conclusions[1], conclusions[1])


def test_two_pipelines_with_one_name_both_count(relay, npu, pr, pipeline):
    pipeline.new_build(pr).job().finish("failure", final=True)
    relay.clock.jump(minutes=1)
    Pipeline(npu, relay.sandbox.buildkite, OTHER, builds=40).new_build(pr).job().finish(final=True)

    assert (state(pr.gate), state(pr.checks[CHECK])) == ("failure", "failure")


@pytest.mark.parametrize("required", [[], ["cuda", "rocm"]])
def test_so_do_two_builds_of_one_pipeline_that_report_under_two_names(relay, npu, pipeline, required):
    relay.publish_policy(repos={npu.name: {"required_workflows": required}})
    pr = relay.open_pr()
    pipeline.new_build(pr, "cuda").job().finish("failure", final=True)
    pipeline.new_build(pr, "rocm").job().finish(final=True)

    assert state(pr.gate) == "failure"


def test_after_a_retarget_one_of_those_builds_does_not_stand_for_the_other(relay, npu, pipeline):
    relay.publish_policy(repos={npu.name: {"required_workflows": ["cuda", "rocm"]}})
    pr = relay.open_pr()
    pipeline.new_build(pr, "rocm").job().finish("failure", final=True)
    relay.clock.jump(minutes=1)
    pr.retarget("release/2.9")
    pipeline.new_build(pr, "cuda").job().finish(final=True)
    assert state(pr.gate) == "pending"

    pipeline.new_build(pr, "rocm").job().finish(final=True)
    assert state(pr.gate) == "success"


def test_a_renamed_pipeline_replaces_its_failure_once_the_head_is_sent_again(relay, npu, pr, pipeline):
    pipeline.new_build(pr, "CI").job().finish("failure", final=True)
    relay.clock.jump(minutes=1)
    relay.upstream.press(pr.gate)
    pipeline.new_build(pr, "Tests").job().finish(final=True)

    assert (state(pr.gate), state(pr.checks[CHECK])) == ("success", "neutral")
