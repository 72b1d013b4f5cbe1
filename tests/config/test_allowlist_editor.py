import json
from collections import Counter

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from crcr.config.allowlist_editor import move_repo
from crcr.config.allowlist_reader import read_allowlist
from crcr.core.errors import ConfigError
from crcr.core.level import FORMAL_LEVELS, Level

# What may follow a repo's name. `>` starts a further line of the entry.
DETAILS = [
    ":",
    ": [ana, 007]",
    ": ana, bo",
    ": @ana,bo",
    ": [@ana,@bo]",
    ': ["@ana", acme/team]',
    ": {oncalls: no, events: [nightly]}",
    ":>events: [release, nightly]>oncalls:>  - ana",
    ": [ana,>bo]",
]
COMMENTS = st.sampled_from(["", "", " # why", "  # ask @cy: é"])
ASIDES = st.sampled_from([[], [], [""], ["# between"], ["      # deep"]])


@st.composite
def allowlists(draw):
    """Its lines, each with the repo whose entry it belongs to, if any."""
    names = (f"Org/repo-{number}" for number in range(99))
    step = " " * draw(st.sampled_from([2, 4]))
    lines = [(text, None) for text in draw(st.sampled_from([[], ["# head"], ["---"]]))]

    def entries(indent, dash):
        for name in [next(names) for _ in range(draw(st.integers(1, 3)))]:
            details = draw(st.sampled_from(DETAILS + ["", " @ana,bo"] * dash))
            first, *rest = details.split(">")
            typed = f'"{name}"' if first.startswith(":") and draw(st.booleans()) else name
            own = [f"{indent}{'- ' * dash}{typed}{first}", *(f"{indent}      {line}" for line in rest)]
            lines.extend((line + draw(COMMENTS), name) for line in own)
            lines.extend((text, None) for text in draw(ASIDES))

    for level in draw(st.lists(st.sampled_from(FORMAL_LEVELS), min_size=1, unique=True)):
        key = draw(st.sampled_from([level, level, level.lower()]))
        form = draw(st.sampled_from(["block", "block", "devices", "devices", "flow", "", " []", " ~", " {}"]))
        if form == "flow":
            lines.append((f"{key}: [{draw(COMMENTS)}", None))
            lines.extend((f"{step}{name},{draw(COMMENTS)}", name) for name in (next(names), next(names)))
            lines.append((f"{step}]", None))
            continue
        lines.append((f"{key}:{'' if form in ('block', 'devices') else form}{draw(COMMENTS)}", None))
        if form == "devices" and level == "L3":
            for device in draw(st.lists(st.sampled_from(["npu", "gpu", "off"]), min_size=1, unique=True)):
                lines.append((f"{step}{device}:{draw(COMMENTS)}", None))
                entries(step * 2, dash=draw(st.booleans()))
        elif form in ("block", "devices"):
            entries(draw(st.sampled_from(["", step])), dash=True)
    return lines + [(text, None) for text in draw(st.sampled_from([[], ["# tail"], ["..."]]))]


def check_only_one_moved(before, after, repo, level):
    old, new = ({each.repo: each for each in read_allowlist(content).backends} for content in (before, after))
    assert new[repo].device in (("npu", repo.partition("/")[2]) if level == "L3" else (None,))
    assert new == old | {repo: replace(old[repo], level=level, device=new[repo].device)}


@pytest.mark.slow
@settings(max_examples=300)
@given(allowlists(), st.sampled_from(["\n", "\r\n"]), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.data())
def test_an_edit_changes_that_one_entry_and_keeps_every_other_line(lines, newline, encoding, data):
    text = newline.join(line for line, _ in lines) + data.draw(st.sampled_from([newline, ""]))
    backends = read_allowlist(text.encode()).backends
    if not backends:
        return
    backend = data.draw(st.sampled_from(backends))
    level = data.draw(st.sampled_from([each for each in FORMAL_LEVELS if each is not backend.level]))

    edited = move_repo(text.encode(encoding), backend.repo.lower(), level, "npu")

    check_only_one_moved(text.encode(), edited, backend.repo, level)
    after = edited.decode(encoding).split(newline)
    remaining = iter(after)
    for line, owner in lines:
        bare = line.partition("#")[0].split()
        is_its_device = bare == [f"{backend.device}:"]
        is_filled = len(bare) == 2 and bare[0].upper() == f"{level}:" and bare[1] != "["
        assert owner == backend.repo or is_its_device or is_filled or line in remaining, line
    comments = [
        Counter(line.partition("#")[2] for line in each if "#" in line) for each in (text.split(newline), after)
    ]
    assert comments[0] == comments[1]
    assert len(after) <= len(text.split(newline)) + 2 + sum(owner == backend.repo for _, owner in lines)


@pytest.mark.parametrize("level", FORMAL_LEVELS)
@pytest.mark.parametrize("repo", ["a/x", "a/y", "a/z"])
@pytest.mark.parametrize(
    "text",
    [
        b"L2: [a/x, {a/y: [ana]}, a/z]  # all three\nL1: []",
        b"{L2: [a/x, a/y], L3: {npu: {a/z: [ana]}}, L1: }",
        json.dumps({"L4": ["a/x", {"a/y": ["ana"]}], "L3": {"gpu": {"a/z": None}}, "L1": []}, indent=2).encode(),
        b"L3: {npu: {a/x: ana, a/y: bo}, gpu: [a/z]}",
        b"L2:\n  - a/x: &team {oncalls: [ana]}\n  - a/y: {<<: *team, events: [nightly]}\n  - a/z: *team\n",
        b"# caf\xe9\nL3:\n  gpu:\n    a/x @ana\nL2:\n  -\n    a/y\n  - a/z: >\n      ana\n      bo\n",
        b"L1:\r  - a/x\r  - a/y\r  - a/z\r",
    ],
    ids=["flow list", "all flow", "JSON", "flow devices", "anchors", "odd", "old Mac"],
)
def test_the_rarer_forms_are_edited_too(text, repo, level):
    check_only_one_moved(text, move_repo(text, repo, level, "npu"), repo, level)


def test_a_proper_file_stays_proper_for_other_tools():
    text = b"L2:\n  - a/x: [no, ana]  # since May\n  - a/y\n\nL3:\n  gpu:\n    b/z: [bo]\n"

    promoted = move_repo(text, "a/x", Level.L3, "npu")
    assert promoted == b"L2:\n  - a/y\n\nL3:\n  gpu:\n    b/z: [bo]\n  npu:\n    a/x: ['no', ana]  # since May\n"
    demoted = move_repo(promoted, "a/x", Level.L2, None)
    assert yaml.safe_load(demoted) == {"L2": ["a/y", {"a/x": ["no", "ana"]}], "L3": {"gpu": {"b/z": ["bo"]}}}


def test_a_comment_stays_beside_the_name_that_it_was_beside():
    text = b"L3:\n  npu:  # the device\n    a/x:  # the repo\n      - ana  # lead\nL2:\n"

    assert move_repo(text, "a/x", Level.L2, None) == b"L3:\nL2:\n  # the device\n  # lead\n  - a/x: [ana]  # the repo\n"


def test_an_entry_that_cannot_be_moved_alone_is_refused_not_mangled():
    with pytest.raises(ConfigError, match="move it to L2 by hand"):
        move_repo(b"L3:\n  npu:\n    <<: {a/x: ana}\n    a/y: bo", "a/x", Level.L2, None)
