from tests.harness.story import FOREVER


def explained(relay, pr, token=""):
    reply = relay.manage("GET", f"/pulls/{pr.number}/explanation", token=token)
    return {row["repo"].partition("/")[2]: row for row in reply.json["repos"]}


def test_each_backend_has_its_outcome_and_the_reason(relay):
    names = "passed", "failed", "running", "silent", "filtered", "retrying", "paused"
    passed, failed, running, *_, paused = relay.backends([f"{name}/{name}" for name in names])
    hidden = relay.backend("acme/hidden", level="L1")
    relay.backend("acme/nightly", events=["nightly"])
    relay.backend("acme/unlabelled", level="L3")
    relay.publish_policy(repos={"filtered/filtered": {"filters": {"drafts": False}}})
    relay.downgrade(paused, to="paused")
    relay.github.fail("POST /repos/retrying/", times=FOREVER)
    pr = relay.open_pr(draft=True)
    passed.finish(pr)
    failed.finish(pr, conclusion="failure")
    hidden.finish(pr, conclusion="failure")
    running.start(pr)
    relay.backend("acme/late")

    rows = explained(relay, pr)
    assert {name: row["outcome"] for name, row in rows.items()} == {name: name for name in names} | {
        "hidden": "reported",
        "nightly": "not_subscribed",
        "unlabelled": "no_label",
        "late": "not_sent",
    }
    assert "GitHub answered 502" in rows["retrying"]["why"]
    assert "it takes no drafts" in rows["filtered"]["why"]
    assert "dispatched at 2026-05-04 12:00 UTC, and silent for 6s" in rows["silent"]["why"]
    assert rows["unlabelled"]["check"] == "no check: no label ciflow/crcr/npu"
    assert ([each["job_name"] for each in rows["failed"]["failures"]], rows["hidden"]["failures"]) == (["test"], [])
    assert explained(relay, pr, relay.maintainer)["hidden"]["outcome"] == "failed"


def test_an_event_that_was_superseded_or_given_up_says_so(relay):
    relay.errors_expected = True
    _, gone = relay.backends(["acme/npu", "gone/gone"])
    relay.sandbox.world.uninstall(gone.repo)
    with relay.upstream.holding_webhooks():
        pr = relay.open_pr()
    relay.clock.jump(seconds=1)
    pr.push()
    relay.clock.jump(seconds=1)
    relay.upstream.deliver(pr.opened)
    relay.clock.advance(minutes=30)

    rows = explained(relay, pr)
    assert [(each["event"], each["fate"]) for each in rows["npu"]["events"]] == [
        ("synchronize", "sent"),
        ("opened", "superseded"),
    ]
    assert (rows["gone"]["outcome"], "not installed" in rows["gone"]["why"]) == ("given_up", True)
    assert relay.get("/api/v1/pulls/99/explanation").status == 404


def test_a_required_backend_has_passed_only_when_the_gate_says_so(relay, npu):
    relay.publish_policy(repos={npu.name: {"required_workflows": ["CI", "Slow"]}})
    died, waiting, done = (relay.open_pr() for _ in range(3))
    npu.finish(died, "build")
    npu.run(died).end("failure")
    for pr in waiting, done:
        npu.complete(pr)
    npu.new_run(done, "Slow").complete(conclusion="skipped")
    relay.clock.advance(minutes=1)

    rows = [explained(relay, pr)["npu"] for pr in (died, waiting, done)]
    assert [(row["outcome"], row["why"], row["check"]) for row in rows] == [
        (
            "failed",
            "1 of 1 reported jobs passed, but GitHub says that the run ended as failure",
            "required, and fails the gate",
        ),
        ("running", "1 of 1 reported jobs passed, but Slow has not reported", "required, and holds the gate"),
        ("passed", "1 of 2 reported jobs passed, and the rest were skipped or neutral", "required"),
    ]
