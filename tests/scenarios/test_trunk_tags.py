import pytest

from tests.harness.story import state

CHECK = "crcr/acme/npu/CI/test"


def test_a_trunk_tag_gets_checks_on_its_commit_under_its_pull_request(relay, npu):
    trunk = relay.upstream.push("refs/tags/ciflow/trunk/123")
    main = relay.upstream.push("refs/heads/main")
    deletion = relay.upstream.push("refs/tags/ciflow/trunk/123", deleted=True)
    for push in trunk, main, deletion:
        assert npu.finish(push, conclusion="failure").status == 200

    (check,) = relay.upstream.repo.check_runs.values()
    assert (check.head_sha, state(check), check.external_id) == (
        trunk.payload["after"],
        "failure",
        f"{npu.run(trunk).id}:123",
    )
    assert sorted(job["pr_number"] for job in relay.jobs(npu)) == [0, 0, 123]
    assert relay.get("/api/v1/pulls/123/explanation").json["repos"][0]["outcome"] == "failed"


def test_on_the_head_it_is_the_newest_run_for_the_gate(relay, npu, pr):
    npu.complete(pr)
    relay.clock.jump(minutes=1)
    trunk = relay.upstream.push(f"refs/tags/ciflow/trunk/{pr.number}", after=pr.head_sha)
    npu.complete(trunk, "failure")

    assert (state(pr.checks[CHECK]), state(pr.gate)) == ("failure", "failure")


@pytest.mark.parametrize(("labels", "shown"), [(["ciflow/crcr/npu"], "success"), ([], None)])
def test_at_l3_the_pull_requests_labels_decide(relay, labels, shown):
    npu = relay.backend("acme/npu", level="L3")
    pr = relay.open_pr(*labels)
    npu.finish(relay.upstream.push(f"refs/tags/ciflow/trunk/{pr.number}", after=pr.head_sha))

    assert state(pr.checks.get(CHECK)) == shown
