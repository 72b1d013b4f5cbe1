import json

import jsonschema
import pytest
import yaml

from crcr.config.policy import Policy
from crcr.config.policy_reader import policy_schema, read_policy
from crcr.core.errors import ConfigError
from crcr.core.times import read_duration, read_time
from tests.harness.template import ROOT

EXAMPLE = (ROOT / "policy.yml").read_bytes()


@pytest.mark.parametrize("text", ["", "# nothing\n", "---\n", "repos:\ncatch_up:\n"])
def test_an_empty_policy_is_the_defaults(text):
    assert read_policy(text.encode()) == Policy()


def test_the_example_has_every_key_and_fits_the_committed_schema():
    schema = json.loads((ROOT / "policy.schema.json").read_text())

    assert schema == policy_schema(), "run: crcr policy schema > policy.schema.json"
    assert read_policy(EXAMPLE).repos
    assert yaml.safe_load(EXAMPLE).keys() == schema["properties"].keys()
    jsonschema.validate(yaml.safe_load(EXAMPLE), schema)
    for wrong in {"gates": "off"}, {"gate": "maybe"}, {"timeout": 6}, {"repos": {"acme": {}}}:
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(wrong, schema)


def test_values_are_read_as_typed():
    policy = read_policy(b"gate: off\nmention_oncalls: No\nrepos:\n  Acme/NPU:\n    required_workflows: [1.10, on, CI]")

    assert (policy.gate, policy.mention_oncalls) == ("off", False)
    assert policy.of("acme/npu").required_workflows == ("1.10", "on", "CI")


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("gate: auto\ntimeuot: 2h", 2, "unknown key 'timeuot': did you mean timeout?"),
        ("repos:\n  a/b:\n    colour: red", 3, "unknown key 'colour' under repos.a/b: the keys are"),
        ("gate:\u00a0auto\n\n# why\ntimeout: 6h", 1, "a no-break space"),
        ("gate: true", 1, "gate: expected one of auto, always, off"),
        ("gate:", 1, "gate: expected one of"),
        ("gate: {mode: auto}", 1, "expected one value for gate"),
        ("\ntimeout: 6", 2, "timeout: '6' is not a duration"),
        ("timeout: 1s", 1, "from 5m to 30d"),
        ("allow_waivers: perhaps", 1, "true or false"),
        ("catch_up:\n  per_minute: 0", 2, "catch_up.per_minute: expected a whole number from 1"),
        ("catch_up: 7d", 1, "keys such as active_within under catch_up"),
        ("downgrades:\n  longest: 2h", 2, "default (1d) is more than longest (2h)"),
        ("repos:\n  npu: {}", 2, "a repo as owner/repo"),
        ("repos:\n  - a/b", 2, "found a list"),
        ("repos:\n  a/b: {}\n  A/B: {}", 3, "'A/B' is there twice"),
        ("repos:\n  a/b:\n    end_to_end_time: 5h", 3, "only queue_time can be relaxed"),
        ("criteria:\n  pass_rate: 0.9", 2, "a percentage such as 90%"),
        ("notices:\n  timezone: Pacific", 2, "a time zone such as"),
        ("notices:\n  timezone: ../x", 2, "a time zone such as"),
        ("notices:\n  holidays:\n    - 2026-12-25\n    - 25/12/2026", 4, "a date such as"),
        ("gate: auto\ngate: off", 2, "already on line 1"),
    ],
)
def test_an_error_gives_the_line_and_the_cause(text, line, cause):
    with pytest.raises(ConfigError) as raised:
        read_policy(text.encode())

    assert raised.value.line == line
    assert cause in raised.value.cause


@pytest.mark.parametrize(
    ("minutes", "spellings"),
    [
        (90, ["90m", "1h30m", "1h 30m", "1.5h", "1 hour and 30 minutes", "1 hr, 30 min", " 90 MINS ", "5400s"]),
        (2880, ["2d", "2 days", "1d24h", "48 hours"]),
        (10_080, ["1w", "1 week"]),
    ],
)
def test_durations_read_as_people_type_them(minutes, spellings):
    assert {read_duration(text) for text in spellings} == {minutes * 60}


@pytest.mark.parametrize("text", ["", "90", "1h30", "-1h", "1,5h", "1 month", "h", "soon", "1e3s", "2h ago"])
def test_an_unclear_duration_is_refused(text):
    with pytest.raises(ValueError, match="not a duration"):
        read_duration(text)


def test_times_are_utc_unless_they_say_otherwise():
    spellings = ["1970-01-02 00:00", "1970-01-02", "1970-01-02T02:00+02:00", "1970-01-02 00:00 utc", "2h ago"]

    assert {read_time(text, now=86_400 + 7_200) for text in spellings} == {86_400}
    with pytest.raises(ValueError, match="not a time"):
        read_time("01/02/1970", now=0)
