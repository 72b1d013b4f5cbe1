import os
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crcr_report.junit import read_junit

FIXTURES = Path(__file__).parent / "fixtures"
GOOGLETEST, CTEST = FIXTURES / "googletest.xml", FIXTURES / "ctest.xml"
ONE_PASS = '<testsuite><testcase name="a"/>'


def read(folder, content):
    (folder / "junit.xml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_junit([str(folder / "junit.xml")])


def test_googletest_has_several_failures_in_a_test_and_disabled_ones():
    results = read_junit([str(GOOGLETEST)])

    assert results.counts == {"passed": 1, "failed": 2, "skipped": 2, "total": 5}
    wraps, even = results.failed_tests
    assert (wraps["classname"], wraps["name"], wraps["duration"], even["name"]) == ("Add", "Wraps", 0.25, "Even/0")
    assert wraps["message"].startswith("add.cc:3\nExpected equality")
    assert wraps["stacktrace"].endswith("1+1\nadd.cc:4\nFailed\nGröße")


def test_ctest_fails_what_it_could_not_launch_and_explains_only_in_its_output():
    results = read_junit([str(CTEST)])

    assert results.counts == {"passed": 1, "failed": 2, "skipped": 2, "total": 5}
    assert [(test["classname"], test["name"], test["stacktrace"]) for test in results.failed_tests] == [
        ("", "wraps", "overflow in lane 3"),
        ("", "unbuilt", "Unable to find executable: ./unbuilt"),
    ]


def test_a_file_counts_once_however_many_patterns_match_it(tmp_path):
    (tmp_path / "loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe.xml")
    # A test without a name is never taken for another, so it would count each time.
    (tmp_path / "junit.xml").write_text("<testcase/>")
    results = read_junit([str(tmp_path), f"{tmp_path}/**/j*.xml", f"{tmp_path}/loop/junit.xml", f"{tmp_path}/p*.xml"])

    assert results.counts["total"] == 1
    assert results.warnings == [f"no JUnit file matches {tmp_path}/p*.xml"]


@pytest.mark.parametrize(
    ("content", "cause", "passed"),
    [
        pytest.param("", "no element found", 0, id="empty"),
        pytest.param(ONE_PASS + '<testcase name="b"><fail', "unclosed token", 1, id="cut short"),
        pytest.param("<coverage/>", "not JUnit XML", 0, id="other XML"),
        pytest.param('<?xml version="1.0" encoding="iso-runic"?><testsuite/>', "runic", 0, id="encoding"),
        pytest.param('<!DOCTYPE a [<!ENTITY b "c">]><testsuite>&b;</testsuite>', "DOCTYPE", 0, id="entities"),
        pytest.param(ONE_PASS + "<a>" * 200, "nested more than 100", 1, id="deep"),
        pytest.param(ONE_PASS + "".join(f"<n{n}/>" for n in range(30_000)), "too many kinds", 1, id="names"),
    ],
)
def test_a_broken_file_is_a_warning_and_what_came_before_counts(tmp_path, content, cause, passed):
    results = read(tmp_path, content)

    (warning,) = results.warnings
    assert cause in warning
    assert results.counts == {"passed": passed, "failed": 0, "skipped": 0, "total": passed}


def test_a_huge_tag_and_the_end_of_the_time_each_stop_the_reading(tmp_path):
    assert "over 8 MB" in read(tmp_path, ONE_PASS + '<testcase name="' + "x" * 10_000_000).warnings[0]
    assert "reading stopped" in read_junit([str(CTEST)], seconds=0).warnings[0]


def test_a_huge_text_is_streamed_and_keeps_both_its_ends(tmp_path):
    file = tmp_path / "junit.xml"
    file.write_text(f'<testcase name="a"><failure>first {"x" * 30_000_000} last</failure></testcase>')
    tracemalloc.start()
    try:
        (test,) = read_junit([str(file)]).failed_tests
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert (test["stacktrace"][:5], test["stacktrace"][-4:]) == ("first", "last")
    assert len(test["stacktrace"]) <= 4_000
    assert peak < 10_000_000


def test_every_failure_is_counted_and_the_first_are_described(tmp_path):
    cases = (f'<testcase name="{number}"><error>{"x" * 5_000}</error></testcase>' for number in range(300))
    results = read(tmp_path, f"<testsuite>{''.join(cases)}</testsuite>")

    assert (results.failed, len(results.failed_tests)) == (300, 200)
    assert ["stacktrace" in results.failed_tests[index] for index in (0, -1)] == [True, False]


PIECES = [b"<testcase>", b"</testcase>", b"<failure/>", b"<skipped/>", b"<testcase time='nan'><error/></testcase>"]
EDITS = st.tuples(st.integers(0, 1_500), st.integers(0, 30), st.sampled_from(PIECES) | st.binary(max_size=20))


@given(sample=st.sampled_from([GOOGLETEST, CTEST]), edits=st.lists(EDITS, max_size=4))
def test_no_damage_to_a_file_raises(tmp_path_factory, sample, edits):
    content = bytearray(sample.read_bytes())
    for at, length, replacement in edits:
        content[at : at + length] = replacement
    results = read(tmp_path_factory.getbasetemp(), bytes(content))

    assert len(results.failed_tests) == results.failed
    assert all(test["name"] for test in results.failed_tests)
