import uuid

import pytest

from tests.harness.story import DISPATCH, FOREVER, running_relay, state


def levels(relay):
    return {row["repo"]: row["level"] for row in relay.get("/api/v1/repos").json["repos"]}


def test_work_whose_nudge_was_lost_is_done_after_a_sweep(relay):
    npu = relay.backend("acme/npu", level="L4")
    with relay.outage("queue"):
        pr = relay.open_pr()
    assert (pr.opened.reply.status, npu.received) == (202, [])
    relay.sweep()

    with relay.outage("queue"):
        assert npu.finish(pr).status == 200
    relay.sweep()
    assert pr.checks["crcr/acme/npu/CI/test"].conclusion == "success"


def test_a_dispatch_whose_worker_died_is_sent_again(relay):
    npu = relay.backend("acme/npu")
    relay.errors_expected = True
    relay.github.intercept(DISPATCH, lambda _: relay.back_end.broken.add("store"))
    relay.github.fail(DISPATCH, 502)
    relay.open_pr()
    relay.back_end.broken.clear()
    assert npu.received == []

    relay.clock.advance(seconds=91)
    assert len(npu.received) == 1


def test_work_whose_worker_always_dies_is_given_up_after_a_day_and_can_be_replayed(relay):
    npu = relay.backend("acme/npu")
    relay.errors_expected = True
    deaths = (
        relay.github.intercept(DISPATCH, lambda _: relay.back_end.broken.add("store"), times=FOREVER),
        relay.github.fail(DISPATCH, times=FOREVER),
    )
    relay.open_pr()
    # The try after the long gap is still made: the relay may only have been down.
    for minutes in 2, 25 * 60, 2, 2:
        relay.back_end.broken.clear()
        relay.clock.jump(minutes=minutes)
        relay.sweep()
    relay.back_end.broken.clear()

    (work,) = relay.manage("GET", "/given-up").json["work"]
    assert (work["attempts"], len(relay.github.calls(DISPATCH))) == (3, 3)
    assert "may be running out of time or memory" in work["cause"]
    for death in deaths:
        death.stop()
    relay.manage("POST", "/replay", {"handles": [work["handle"]]})
    assert len(npu.received) == 1


def test_an_event_from_before_the_first_allowlist_waits_for_it(relay):
    pr = relay.open_pr()
    npu = relay.backend("acme/npu")

    assert [each["pr_number"] for each in npu.received] == [pr.number]


@pytest.mark.key_case
def test_a_bad_edit_leaves_the_last_good_list_in_force_and_shows_its_line(relay):
    relay.errors_expected = True
    npu = relay.backend("acme/npu")
    relay.publish_allowlist("L2:\n  - acme/npu\n  - not a repo\n")
    relay.back_end.restart()
    relay.open_pr()

    assert len(npu.received) == 1
    for path in "/health", "/api/v1/repos":
        reply = relay.get(path)
        assert (reply.status, reply.json["allowlist"]["error_line"]) == (200, 3)
        assert reply.json["allowlist"]["error"] == "line 3: expected a repo as owner/repo, found 'not a repo'"

    relay.publish_allowlist("L1:\n  - acme/npu\n")
    assert relay.get("/health").json["allowlist"]["error"] is None
    assert levels(relay) == {"acme/npu": "L1"}


def test_a_level_in_lower_case_is_read_with_a_warning(relay):
    relay.publish_allowlist("l2:\n  - acme/npu\n")

    assert levels(relay) == {"acme/npu": "L2"}
    assert "line 1: 'l2' is read as L2" in relay.get("/health").json["allowlist"]["warnings"][0]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda relay: relay.github.fail("contents", 502, times=FOREVER), "502"),
        (lambda relay: relay.upstream.repo.files.clear(), "no such file"),
        (lambda relay: relay.sandbox.publish_allowlist(b"#" * (1024 * 1024 + 1)), "1 MB"),
    ],
    ids=["GitHub is down", "deleted", "too large"],
)
def test_a_file_that_cannot_be_fetched_is_never_an_empty_list(relay, spoil, cause):
    relay.errors_expected = True
    relay.backend("acme/npu")
    spoil(relay)
    relay.clock.advance(minutes=1)

    assert levels(relay) == {"acme/npu": "L2"}
    assert cause in relay.get("/health").json["allowlist"]["error"]


@pytest.mark.parametrize(
    "blank", [b"", b" \r\n\t\n", b"\xef\xbb\xbf", "\r\n".encode("utf-16")], ids=["0 bytes", "spaces", "BOM", "UTF-16"]
)
def test_an_allowlist_that_is_blanked_leaves_the_last_good_list_until_it_has_a_comment(relay, npu, pr, blank):
    relay.errors_expected = True
    relay.sandbox.publish_allowlist(blank)
    relay.back_end.restart()
    relay.clock.advance(seconds=6)
    assert (levels(relay), state(pr.gate)) == ({"acme/npu": "L4"}, "pending")
    assert "To list no repos, leave a comment in it" in relay.get("/health").json["allowlist"]["error"]

    relay.publish_allowlist("# No backends.\n")
    assert (levels(relay), relay.get("/health").json["allowlist"]["error"]) == ({}, None)
    relay.publish_allowlist("")
    assert relay.get("/health").json["allowlist"]["error"] is None


def test_a_policy_that_is_blanked_leaves_the_last_good_one_until_it_has_a_comment(relay):
    relay.errors_expected = True
    relay.publish_policy(gate="always")
    relay.sandbox.publish_policy(b"\n")
    relay.clock.advance(seconds=6)
    assert state(relay.open_pr().gate) == "success"
    assert "To go back to the defaults, leave a comment" in relay.get("/health").json["policy"]["error"]

    relay.sandbox.publish_policy(b"# The defaults.")
    relay.clock.advance(seconds=6)
    assert (relay.open_pr().gate, relay.get("/health").json["policy"]["error"]) == (None, None)


@pytest.mark.parametrize("kind", ["embedded", pytest.param("aws", marks=pytest.mark.slow)])
def test_a_providers_file_that_is_blanked_is_refused_until_it_has_a_comment(kind, tmp_path):
    pipeline = f"buildkite:\n  {uuid.UUID(int=1)}/{uuid.UUID(int=2)}: acme/npu\n".encode()
    with running_relay(kind, tmp_path, settings=lambda s: {"CI_PROVIDERS_URL": s.publish_providers(pipeline)}) as relay:
        relay.errors_expected = True
        relay.backend("acme/npu")
        errors = []
        for content in pipeline, b"\n", b"# None.":
            relay.sandbox.publish_providers(content)
            relay.clock.advance(seconds=6)
            errors.append(relay.get("/health").json["ci_providers"]["error"])

    assert (errors[0], "To list no pipelines, leave a comment" in errors[1], errors[2]) == (None, True, None)


def test_an_unchanged_allowlist_costs_no_quota(relay):
    relay.backend("acme/npu")
    relay.clock.advance(minutes=1)

    assert [call.answer.status for call in relay.github.calls("allowlist.yml")] == [200, 304]


def test_the_allowlist_may_be_in_a_public_repo_without_the_app_on_a_branch_with_a_slash(tmp_path):
    url = "https://github.com/infra/config/blob/release/2.0/ci/allow%20list.yml"
    with running_relay("embedded", tmp_path, settings={"ALLOWLIST_URL": url}) as relay:
        config = relay.sandbox.world.repo("infra/config")
        relay.sandbox.world.uninstall(config)
        config.files["release/2.0", "ci/allow list.yml"] = b"L2: [acme/npu]"
        relay.sweep()

        assert levels(relay) == {"acme/npu": "L2"}
