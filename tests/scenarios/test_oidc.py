import jwt
import pytest

from tests.harness.story import FOREVER

JWKS = "GET .*/jwks"


@pytest.fixture
def run(relay):
    npu = relay.backend("acme/npu")
    return npu.run(relay.open_pr())


def test_a_token_that_does_not_verify_is_a_401_with_the_cause(relay, run):
    issuer, now = relay.sandbox.issuer, relay.clock.now
    plain = run.claims(iss=issuer.url, aud="pytorch-cross-repo-ci-relay", exp=now + 60)
    refusals = [
        ("Authorization: Bearer", ""),
        ("does not verify", "not.a.token"),
        ("Signature verification failed", issuer.token(run.claims(), signed_by="someone else")),
        ("RS256", jwt.encode(plain, None, "none", {"kid": "key-1"})),
        ("RS256", jwt.encode(plain, "k" * 32, "HS256", {"kid": "key-1"})),
        ("issuer must be", issuer.token(run.claims(iss="https://example.com"))),
        ("audience must be pytorch-cross-repo-ci-relay", issuer.token(run.claims(aud="another"))),
        ("expired", issuer.token(run.claims(exp=now - 31))),
        ("not valid yet", issuer.token(run.claims(nbf=now + 31))),
        ('"exp"', issuer.token(run.claims(exp=None))),
        ("must be numbers", issuer.token(run.claims(exp="never"))),
        ("repository claim", issuer.token(run.claims(repository=None))),
        ("run_id claim", issuer.token(run.claims(run_id=None))),
        ("not one of the issuer's", issuer.token(run.claims(), key_id="unknown")),
    ]
    for cause, token in refusals:
        reply = run.send(run.report(), token)
        assert (reply.status, cause in reply.json["detail"]) == (401, True), reply

    assert relay.jobs(run.backend) == []


def test_keys_are_cached_and_survive_a_rotation(relay, run):
    old_token = relay.sandbox.issuer.token(run.claims())
    assert [run.start().status, run.start().status] == [200, 200]
    assert len(relay.github.calls(JWKS)) == 1

    relay.sandbox.issuer.rotate()
    assert run.finish().status == 200
    assert run.send(run.report(), old_token).status == 200
    assert len(relay.github.calls(JWKS)) == 2


def test_a_withdrawn_key_stops_working_within_an_hour(relay, run):
    run.finish()
    relay.sandbox.issuer.rotate(keep_old=False)
    relay.clock.jump(hours=1)

    withdrawn = relay.sandbox.issuer.token(run.claims(), key_id="key-1", signed_by="key-1")
    assert run.send(run.report(), withdrawn).status == 401


def test_a_stream_of_unknown_key_ids_causes_few_fetches_and_shuts_nobody_out(relay, run):
    issuer = relay.sandbox.issuer
    for number in range(120):
        assert run.send(run.report(), issuer.token(run.claims(), key_id=f"made-up-{number}")).status == 401
        relay.clock.jump(seconds=0.5)

    assert len(relay.github.calls(JWKS)) <= 9
    assert run.finish().status == 200
    issuer.rotate()
    relay.clock.jump(seconds=10)
    assert run.finish().status == 200


@pytest.mark.parametrize("status", [500, 404, 200], ids=["down", "missing", "not a key set"])
def test_keys_out_of_reach_are_a_503_never_a_401(relay, run, status):
    outage = relay.github.fail(JWKS, status, times=FOREVER)
    replies = [run.finish() for _ in range(10)]

    assert {(reply.status, "Retry-After" in reply.headers) for reply in replies} == {(503, True)}
    assert len(relay.github.calls(JWKS)) == 3
    outage.stop()
    relay.clock.jump(seconds=10)
    assert run.finish().status == 200


def test_known_keys_outlast_an_outage_of_the_issuer(relay, run):
    run.finish()
    relay.github.fail(JWKS, 500, times=FOREVER)

    relay.clock.jump(hours=23)
    assert run.finish().status == 200
    relay.clock.jump(hours=2)
    assert run.finish().status == 503
