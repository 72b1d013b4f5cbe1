import re

from tests.harness.story import COMMENT


def mentioned(pr):
    return [re.findall(r"@([\w/]+)", re.sub(r"(`+).*?\1", "", comment)) for comment in pr.comments]


def test_backends_a_b_a_fail_and_each_ones_oncalls_are_told_once(relay, npu):
    gpu = relay.backend("other/gpu", level="L3", device="gpu", oncalls=["bo"])
    other, pr = relay.open_pr(), relay.open_pr("ciflow/crcr/gpu", fork="someone/framework")
    npu.finish(pr, "@everyone", "failure")
    npu.finish(pr, "second", "timed_out")
    gpu.finish(pr, conclusion="failure")
    relay.clock.jump(seconds=1)
    pr.push()
    npu.finish(pr, conclusion="failure")

    assert (mentioned(pr), other.comments) == ([["ana", "acme/kernels"], ["bo"]], [])
    assert ["This blocks the merge" in comment for comment in pr.comments] == [True, False]


def test_a_superseded_run_tells_nobody(relay, npu, pr):
    old_head = npu.run(pr)
    relay.clock.jump(seconds=1)
    pr.push()
    before_reopening = npu.run(pr)
    for step in pr.close, pr.reopen:
        relay.clock.jump(seconds=1)
        step()
    old_head.finish(conclusion="failure")
    before_reopening.finish(conclusion="cancelled")
    first_attempt = npu.run(pr)
    first_attempt.rerun().start()
    first_attempt.finish(conclusion="failure")

    assert pr.comments == []


def test_a_failure_with_no_red_check_tells_nobody(relay, npu):
    unlabelled = relay.backend("other/gpu", level="L3", oncalls=["bo"])
    nameless = relay.backend("other/dsp", level="L4")
    pr = relay.open_pr()
    relay.downgrade(npu)
    for backend in npu, unlabelled, nameless:
        backend.finish(pr, conclusion="failure")

    assert pr.comments == []


def test_the_policy_can_turn_it_off(relay, npu, pr):
    relay.publish_policy(mention_oncalls=False)
    npu.finish(pr, conclusion="failure")

    assert pr.comments == []


def test_a_lost_answer_leaves_one_comment(relay, npu, pr):
    relay.github.fail(COMMENT, 502)
    relay.github.fail(COMMENT, 504, after_work=True)
    npu.finish(pr, conclusion="failure")
    relay.clock.advance(seconds=10)

    assert (len(pr.comments), len(relay.github.calls(COMMENT))) == (1, 2)


def test_without_the_permission_the_checks_go_on_and_health_says_what_is_missing(relay, npu, pr):
    relay.errors_expected = True
    relay.upstream.repo.installation.permissions["pull_requests"] = "read"
    npu.finish(pr, conclusion="failure")

    health = relay.get("/health").json
    assert (pr.gate.conclusion, list(health["refused_permissions"])) == ("failure", ["pull_requests:write"])
    assert health["given_up"]["comment"] == 1


def test_comments_are_paced_in_an_outage(embedded):
    npu = embedded.backend("acme/npu", level="L4", oncalls=["ana"])
    prs = [embedded.open_pr() for _ in range(10)]
    for pr in prs:
        npu.finish(pr, conclusion="failure")
    assert sum(len(pr.comments) for pr in prs) == 8

    embedded.clock.advance(seconds=65)
    assert sum(len(pr.comments) for pr in prs) == 10


def test_a_comment_that_is_no_longer_true_by_its_turn_is_not_sent_and_may_come_later(embedded):
    npu = embedded.backend("acme/npu", level="L4", oncalls=["ana"])
    embedded.publish_policy(pace={"comments_per_minute": 1})
    prs = _, waived, pushed, closed = [embedded.open_pr() for _ in range(4)]
    for pr in prs:
        npu.finish(pr, conclusion="failure")
    embedded.clock.jump(seconds=1)
    embedded.waive(waived, npu)
    pushed.push()
    closed.close()
    embedded.clock.advance(minutes=5)
    assert [len(pr.comments) for pr in prs] == [1, 0, 0, 0]

    npu.finish(pushed, conclusion="failure")
    assert pushed.head_sha[:10] in pushed.comments[0]


def test_a_backend_that_fails_the_gate_alone_is_mentioned_too(relay, npu, pr):
    relay.clock.advance(hours=6, minutes=1)
    assert "It has reported nothing" in pr.comments[0]

    npu.finish(pr, conclusion="failure")
    assert mentioned(pr) == [["ana", "acme/kernels"]]
