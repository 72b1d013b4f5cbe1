import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crcr.core.errors import Malformed, TooLarge
from crcr.core.json_body import read_object
from crcr.webhooks.payloads import MAX_BYTES, client_payload

NEEDED = {
    "action": "closed",
    "number": 7,
    "repository": {"full_name": "example/framework"},
    "sender": {"login": "contributor"},
    "pull_request": {
        "number": 7,
        "title": "長" * 256,
        "merged": True,
        "merge_commit_sha": "c" * 40,
        "labels": [{"name": f"label {number}"} for number in range(100)],
        "head": {"sha": "a" * 40, "ref": "change", "repo": {"full_name": "fork/framework"}},
        "base": {"sha": "b" * 40, "ref": "main"},
        "_links": {"html": {"href": "https://github.com/example/framework/pull/7"}},
    },
}


def relayed(body):
    text = client_payload("pull_request", "id", body, {"pr_number": 7, "head_sha": "a" * 40, "base_ref": "main"})
    assert len(text.encode()) <= MAX_BYTES
    return json.loads(text)


def test_a_payload_is_verbatim_up_to_the_last_byte_that_fits():
    def padded(size):
        return NEEDED | {"padding": "x" * size}

    room = MAX_BYTES - len(json.dumps(relayed(padded(0)), ensure_ascii=False, separators=(",", ":")).encode())

    assert relayed(padded(room))["payload"] == padded(room)
    assert "truncated" not in relayed(padded(room))
    assert relayed(padded(room + 1))["truncated"] is True


def test_the_fields_that_workflows_read_survive_any_bulk():
    bulky = json.loads(json.dumps(NEEDED))
    bulky["pull_request"]["requested_reviewers"] = [{"login": "x" * 900}] * 200
    for label in bulky["pull_request"]["labels"]:
        label["url"] = "x" * 900

    trimmed = relayed(bulky)
    assert trimmed["payload"] == NEEDED
    assert len(trimmed) <= 10


def test_needed_fields_that_cannot_fit_are_refused_not_cut():
    with pytest.raises(TooLarge, match="64 KB"):
        relayed(NEEDED | {"ref": "x" * MAX_BYTES})


@given(st.text(alphabet='[]{}"\\x'), st.integers(98, 102))
def test_depth_counts_brackets_outside_strings_only(text, depth):
    body = ('{"text": ' + json.dumps(text) + ', "deep": ' + "[" * (depth - 1) + "]" * (depth - 1) + "}").encode()

    if depth <= 100:
        assert read_object(body)["text"] == text
    else:
        with pytest.raises(Malformed, match="100 levels"):
            read_object(body)
