import hashlib
import hmac
import json
from urllib.parse import urlencode

import pytest

from crcr_sandbox.upstream import Delivery
from tests.harness.story import running_relay


def post(relay, body, *, signature=None, **headers):
    secret = relay.sandbox.world.webhook_secret.encode()
    signed = "sha256=" + hmac.new(secret, body, hashlib.sha256).hexdigest()
    headers = {"X-GitHub-Event": "pull_request", "X-GitHub-Delivery": "d-1"} | headers
    headers["X-Hub-Signature-256"] = signed if signature is None else signature
    return relay.request("POST", "/github/webhook", headers, body)


@pytest.fixture
def opened(relay):
    with relay.upstream.holding_webhooks():
        return relay.open_pr().opened


def test_a_bad_signature_is_refused_and_nothing_is_sent(relay, opened):
    npu = relay.backend("acme/npu")
    for signature in "", "sha256=" + "0" * 64, "sha1=abc", "sha256=é":
        reply = post(relay, opened.body, signature=signature)
        assert reply.status == 401
        assert "ignature" in reply.json["detail"]

    assert npu.received == []


def test_the_signature_is_githubs_own(tmp_path):
    signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    with running_relay("embedded", tmp_path, settings={"GITHUB_APP_SECRET": "It's a Secret to Everybody"}) as relay:
        assert "not valid JSON" in post(relay, b"Hello, World!", signature=signature).json["detail"]
        assert post(relay, b"Hello, World! ", signature=signature).status == 401


def test_a_form_encoded_body_is_read(relay, opened):
    npu = relay.backend("acme/npu")
    payload = opened.payload | {"note": "a+b & 長"}
    form = urlencode({"payload": json.dumps(payload, ensure_ascii=False)}).encode()

    assert post(relay, form, **{"Content-Type": "application/x-www-form-urlencoded"}).status == 202
    assert npu.received[0]["payload"] == payload


def test_only_the_upstreams_own_events_are_taken(relay, opened):
    npu = relay.backend("acme/npu")

    def from_repo(name):
        return post(relay, json.dumps(opened.payload | {"repository": {"full_name": name}}).encode())

    assert from_repo("acme/npu").json["status"] == "ignored"
    assert from_repo(None).status == 200
    assert post(relay, json.dumps(opened.payload | {"action": "assigned"}).encode()).status == 200
    assert post(relay, b'{"zen": "Keep it simple."}', **{"X-GitHub-Event": "ping"}).status == 200
    assert npu.received == []
    assert from_repo("Example/FRAMEWORK").status == 202


def test_a_malformed_webhook_is_refused_with_the_cause(relay, opened):
    headless = opened.payload
    del headless["pull_request"]["head"]["sha"]
    refusals = {
        "not valid JSON": post(relay, b"{"),
        "JSON object": post(relay, b"[]"),
        "100 levels": post(relay, b"[" * 100_000),
        "`sha` - at `$.pull_request.head`": post(relay, json.dumps(headless).encode()),
        "X-GitHub-Delivery": post(relay, opened.body, **{"X-GitHub-Delivery": "a#b"}),
        "X-GitHub-Event": post(relay, opened.body, **{"X-GitHub-Event": ""}),
    }
    for cause, reply in refusals.items():
        assert reply.status == 400
        assert cause in reply.json["detail"]


def test_a_body_over_5_mb_is_refused(relay, opened):
    relay.backend("acme/npu")
    assert post(relay, opened.body.ljust(5 * 1024 * 1024)).status == 202
    reply = post(relay, opened.body.ljust(5 * 1024 * 1024 + 1))
    assert reply.status == 413
    assert "5 MB" in reply.json["detail"]


def test_the_webhook_answers_without_calling_github(relay):
    relay.backend("acme/npu")
    calls = len(relay.github.exchanges)
    with relay.workers_held():
        assert relay.open_pr().opened.reply.status == 202
        assert len(relay.github.exchanges) == calls


def test_no_202_without_the_store_and_a_redelivery_then_works(relay):
    npu = relay.backend("acme/npu")
    with relay.outage("store"):
        pr = relay.open_pr()
    assert pr.opened.reply.status == 503
    assert int(pr.opened.reply.headers["Retry-After"]) > 0

    assert relay.upstream.deliver(pr.opened).status == 202
    assert len(npu.received) == 1


NOTED_EVENTS = "pull_request", "installation", "installation_repositories", "repository"


@pytest.mark.parametrize("back_end", ["embedded", "aws"])
@pytest.mark.slow
def test_every_example_from_github_goes_through(back_end, reference, tmp_path):
    examples = sorted((reference / "webhooks").glob("*.json"))
    relayed_actions = "opened", "reopened", "synchronize", "closed"
    with running_relay(back_end, tmp_path, upstream="Codertocat/Hello-World") as relay:
        npu = relay.backend("acme/npu")
        relayed = 0
        for number, example in enumerate(examples, 1):
            event, payload = example.name.partition(".")[0], json.loads(example.read_bytes())
            body = example.read_bytes()
            if event == "pull_request":
                # The captures are all of one pull request, and would supersede each other.
                body = body.replace(b'"number": 2,', b'"number": %d,' % number)
            npu.repo.dispatches.clear()

            delivery = relay.upstream.replay(event, body)

            is_relayed = event == "push" or (event == "pull_request" and payload["action"] in relayed_actions)
            is_noted = example.stem == "check_suite.rerequested" or event in NOTED_EVENTS
            assert delivery.reply.status == (202 if is_relayed or is_noted else 200), example.name
            assert [each["payload"] for each in npu.received] == [json.loads(body)] * is_relayed, example.name
            relayed += is_relayed
        assert relayed == 9


@pytest.mark.parametrize("back_end", ["embedded", "aws"])
def test_a_real_pull_request_gets_its_check(back_end, reference, tmp_path):
    with running_relay(back_end, tmp_path, upstream="Codertocat/Hello-World") as relay:
        npu = relay.backend("acme/npu", level="L4")
        delivery = relay.upstream.replay("pull_request", (reference / "webhooks/pull_request.opened.json").read_bytes())
        run = npu.new_run(delivery)
        run.finish("test", "failure")

        check = relay.upstream.checks("ec26c3e57ca3a959ca5aad62de7213c562f8c821")["crcr/acme/npu/CI/test"]
        assert (check.conclusion, check.external_id) == ("failure", f"{run.id}:2")
        assert relay.upstream.deliver(Delivery("pull_request", delivery.body, delivery.id)).status == 202
        assert len(npu.received) == 1
