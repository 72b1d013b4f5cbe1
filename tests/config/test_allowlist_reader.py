import pytest

from crcr.config.allowlist_reader import read_allowlist
from crcr.core.errors import ConfigError
from tests.harness.template import ROOT

DEFAULT = ("pull_request", "nightly")


def read(text):
    return read_allowlist(text.encode() if isinstance(text, str) else text)


def entries(allowlist):
    return [(each.repo, each.level, each.device, each.oncalls, each.events) for each in allowlist.backends]


EVERY_FORM = """\
L1:
  - acme/plain
L2:
  - acme/nightly-only:
      events: [nightly]   # a comment
      oncalls: [ana, bo]
L3:
  npu:
    acme/torch-npu: [ana, bo]
    acme/npu-release: {oncalls: ana, events: [release, pull_request]}
    acme/npu-bare:
L4:
  - acme/critical: ana, bo
  - acme/listed: ["@ana", acme/kernels]
"""


def test_every_proper_form_is_read_without_a_warning():
    allowlist = read(EVERY_FORM)

    assert entries(allowlist) == [
        ("acme/plain", "L1", None, (), DEFAULT),
        ("acme/nightly-only", "L2", None, ("ana", "bo"), ("nightly",)),
        ("acme/torch-npu", "L3", "npu", ("ana", "bo"), DEFAULT),
        ("acme/npu-release", "L3", "npu", ("ana",), ("release", "pull_request")),
        ("acme/npu-bare", "L3", "npu", (), DEFAULT),
        ("acme/critical", "L4", None, ("ana", "bo"), DEFAULT),
        ("acme/listed", "L4", None, ("ana", "acme/kernels"), DEFAULT),
    ]
    assert allowlist.warnings == ()


@pytest.mark.parametrize(
    "saved",
    [
        EVERY_FORM.replace("\n", "\r\n").encode(),
        EVERY_FORM.encode("utf-8-sig"),
        EVERY_FORM.encode("utf-16"),
        f"---\n{EVERY_FORM}...\n".encode(),
        "# café\n".encode("cp1252") + EVERY_FORM.encode(),
    ],
    ids=["crlf", "byte-order mark", "utf-16", "document marks", "a stray byte in a comment"],
)
def test_how_an_editor_saved_it_changes_nothing(saved):
    assert read(saved) == read(EVERY_FORM)


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "---\n", "L1:\nL2: []\nL3: {}\nL4: ~\n", "L3:\n  npu:\n"])
def test_levels_may_be_absent_or_empty(text):
    assert entries(read(text)) == []


@pytest.mark.parametrize(
    ("text", "entry", "line"),
    [
        ("L4:\n  - acme/x: @ana,bo", ("acme/x", "L4", None, ("ana", "bo")), 2),
        ("L4:\n  - acme/x: [@ana,@bo]", ("acme/x", "L4", None, ("ana", "bo")), 2),
        ("L4:\n  - acme/x @ana,bo", ("acme/x", "L4", None, ("ana", "bo")), 2),
        ("L3:\n  npu:\n    acme/x: [@ana, @bo] # ask @cy", ("acme/x", "L3", "npu", ("ana", "bo")), 3),
        ("L3:\n  npu:\n    acme/x @ana,bo", ("acme/x", "L3", "npu", ("ana", "bo")), 3),
        ("l2:\n  - acme/x", ("acme/x", "L2", None, ()), 1),
        ("L3:\n  - acme/x: ana", ("acme/x", "L3", "x", ("ana",)), 1),
        ("L3:\n  npu:\n    - acme/x", ("acme/x", "L3", "npu", ()), 3),
    ],
)
def test_what_people_type_is_read_as_meant_with_a_warning(text, entry, line):
    allowlist = read(text)

    assert entries(allowlist) == [(*entry, DEFAULT)]
    (warning,) = allowlist.warnings
    assert warning.startswith(f"line {line}: ")
    assert "PyTorch's other tools" in warning


def test_names_stay_as_typed_whatever_yaml_would_make_of_them():
    allowlist = read("L3:\n  0x10:\n    Acme/NPU: [no, 007, 1e3, null, on, 2026-01-01]\n  off:\n    1/2: 1_000")

    assert [(each.repo, each.label, each.oncalls) for each in allowlist.backends] == [
        ("Acme/NPU", "ciflow/crcr/0x10", ("no", "007", "1e3", "null", "on", "2026-01-01")),
        ("1/2", "ciflow/crcr/off", ("1_000",)),
    ]
    assert allowlist.find("acme/npu").repo == "Acme/NPU"


def test_anchors_and_merges_work():
    allowlist = read("L2:\n  - a/x: &team {oncalls: [ana]}\n  - a/y: {<<: *team, events: [nightly]}")

    assert entries(allowlist)[1] == ("a/y", "L2", None, ("ana",), ("nightly",))


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("L1:\n  - a/x\nL5:\n  - a/y", 3, "unknown key 'L5'"),
        ("L1:\n  - a/x\nL1:\n  - a/y", 3, "already on line 1"),
        ("L1:\n  - a/x\nl1:\n  - a/y", 3, "already on line 1"),
        ("L1:\n  - a/x\nL2:\n  - A/X", 4, "already on line 2"),
        ("L3:\n  npu:\n    a/x:\n    a/x:", 4, "already on line 3"),
        ("L3:\n  npu:\n    a/x @ana\n    a/y @bo", 3, "`owner/repo: [on-calls]` under the device"),
        ("- a/x", 1, "the levels L1 to L4"),
        ("L2: a/x", 1, "a list under L2"),
        ("L2:\n  - https://github.com/a/x", 2, "owner/repo"),
        ("L2:\n  - a/..", 2, "owner/repo"),
        ("L2:\n  -\n  - a/x", 2, "found nothing"),
        ("L3:\n  a/x: [ana]", 2, "a device such as npu"),
        ("L2:\n  - a/x:\n    events: [nightly]", 3, "indent a setting further"),
        ("L2:\n  - a/x:\n      oncall: ana", 3, "unknown key 'oncall'"),
        ("L2:\n  - a/x:\n      events: [push]", 3, "pull_request covers it"),
        ("L2:\n  - a/x:\n      events: [weekly]", 3, "choose from pull_request, nightly, release"),
        ("L2:\n  - a/x:\n      events: []", 3, "events is empty"),
        ("L2:\n  - a/x: ana@example.com", 2, "not a GitHub user"),
        ("L2:\n\t- a/x", 2, "spaces, not tabs"),
        ("L2:\n  - a/x: [ana\n  - a/y", 3, "starts on line 2"),
        ("L2:\n  - a/x\x00", 2, "U+0000"),
        ("L1: []\n---\nL2: []", 2, "not valid YAML"),
        ("L2: &a [*a]", 1, "names no finished anchor"),
        ("L2: " + "[" * 30 + "]" * 30, 1, "nested deeper than the limit of 20"),
        pytest.param("L2: " + "[" * 5_000, 1, "nest", id="5,000 brackets"),
    ],
)
def test_an_error_gives_the_line_and_the_cause(text, line, cause):
    with pytest.raises(ConfigError) as raised:
        read(text)

    assert raised.value.line == line
    assert cause in raised.value.cause


def test_the_limits_are_1_mb_and_2000_repos():
    def listing(count):
        return "L1:\n" + "".join(f"  - acme/r{number}\n" for number in range(count))

    assert len(read(listing(2000).ljust(1024 * 1024, "#")).backends) == 2000
    with pytest.raises(ConfigError, match=r"line 2002: .* limit of 2,000"):
        read(listing(2001))
    with pytest.raises(ConfigError, match="limit of 1 MB"):
        read("#" * (1024 * 1024 + 1))


def test_aliases_cannot_multiply_the_file():
    layers = [f"- &a{depth} [{', '.join([f'*a{depth - 1}'] * 10)}]" for depth in range(1, 12)]

    with pytest.raises(ConfigError, match="aliases written out"):
        read("\n".join(["L1:", "- &a0 x", *layers]))


def test_the_example_has_a_repo_at_each_level_and_no_warning():
    example = read((ROOT / "allowlist.yml").read_bytes())

    assert ({backend.level for backend in example.backends}, example.warnings) == ({"L1", "L2", "L3", "L4"}, ())
