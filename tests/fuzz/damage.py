"""Strategies that damage a valid document, which gets far deeper into a reader than noise does."""

import copy

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

# The long profile has more examples, and new ones each time.
fuzzed = settings(derandomize=settings.default.max_examples <= 100, suppress_health_check=list(HealthCheck))

AWKWARD = [
    *("", " ", "\0", "\ud800", "#", "~", "@", "*", "../..", "%00", "`" * 9, "\u202e", "٣", "é" * 1_500, "{{7*7}}"),
    *("0", "-1", "1e400", "9" * 30, "nan", "true", "null", "a" * 40, "completed", "closed", "push", "nightly"),
    *("0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00", "1969-12-31T23:59:59Z", "2026-05-04T12:00:00"),
    *("refs/tags/ciflow/trunk/1", "https://[", "late-report"),
]
texts = st.sampled_from(AWKWARD) | st.text(max_size=20)
scalars = texts | st.sampled_from([None, True, False, 0, -1, 2**31, 2**63, 10**400, 1e308, 0.5]) | st.floats()
values = scalars | st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3), max_leaves=4
)


def _places(node):
    for key in range(len(node)) if isinstance(node, list) else node if isinstance(node, dict) else ():
        yield node, key
        yield from _places(node[key])


@st.composite
def damaged_json(draw, document):
    document = copy.deepcopy(document)
    for _ in range(draw(st.integers(1, 3))):
        if places := list(_places(document)):
            parent, key = places[draw(st.integers(0, len(places) - 1))]
            if draw(st.integers(0, 4)):
                parent[key] = draw(values)
            else:
                del parent[key]
    return document


@st.composite
def damaged_text(draw, text):
    pieces = (
        st.sampled_from([*"\n\t\r:-,;\"'[]{}&*!|>%@#?\\", "<<: ", "!!python/object ", "&a ", "*a", "---\n", "  "])
        | texts
    )
    data = text.encode()
    for _ in range(draw(st.integers(1, 4))):
        at = draw(st.integers(0, len(data)))
        new = draw(pieces.map(lambda piece: piece.encode(errors="surrogatepass")) | st.binary(max_size=2))
        data = data[:at] + new + data[at + draw(st.integers(0, 12)) :]
    return data


def assert_no_fault(relay, *replies):
    """The relay turns an unexpected exception into a 503 and a logged traceback."""
    crashes = [line["exception"] for line in relay.logs.lines if "exception" in line]
    relay.logs.lines.clear()
    relay.github.exchanges.clear()
    assert crashes == []
    assert [reply.body for reply in replies if reply.status >= 500] == []
