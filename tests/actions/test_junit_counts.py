"""Tests are counted, not elements. pytest 9 wrote the files in fixtures/retries, alone and with each plugin."""

import csv
import os
from pathlib import Path

import pytest

from crcr_report.junit import read_junit
from crcr_report.xml_text import CHUNK
from tests.harness.workflow_runner import write_files

RETRIES = Path(__file__).parent / "fixtures/retries"
FAIL, SKIP = '<failure message="wrong">trace</failure>', "<skipped/>"
PASSED, FLAKY, FAILED, SKIPPED = (1, 0, 0, 0), (1, 0, 0, 1), (0, 1, 0, 0), (0, 0, 1, 0)


def attributes(given):
    return "".join(f' {name}="{value}"' for name, value in given.items() if value is not None)


def case(inside="", **given):
    return f"<testcase{attributes({'classname': 'ops', 'name': 'adds'} | given)}>{inside}</testcase>"


def suite(*cases, at=None, **given):
    given = {"name": "ops", "timestamp": f"2026-05-04T{at}" if at else None} | given
    return f"<testsuite{attributes(given)}>{''.join(cases)}</testsuite>"


def read(folder, *files):
    write_files(folder, {f"{number}.xml": text for number, text in enumerate(files)})
    results = read_junit([str(folder)])
    assert (results.warnings, len(results.failed_tests)) == ([], min(results.failed, 200))
    return results


def tally(results):
    return results.passed, results.failed, results.skipped, len(results.flaky_tests)


def test_a_failure_and_an_error_in_teardown_are_one_failed_test():
    results = read_junit([str(RETRIES / "pytest.xml")])

    assert results.counts == {"passed": 1, "failed": 4, "skipped": 1, "total": 6}
    (leaks,) = (test for test in results.failed_tests if test["name"] == "test_leaks")
    assert leaks["message"] == "assert False"
    assert leaks["stacktrace"] == "E   assert False\nE   RuntimeError: device busy"


@pytest.mark.parametrize("plugin", ["rerunfailures", "flaky"])
def test_pytests_retries_look_like_passes_and_are_not_counted_as_such(plugin):
    results = read_junit([str(RETRIES / f"pytest-{plugin}.xml")])

    assert results.counts == {"passed": 2, "failed": 3, "skipped": 1, "total": 6}
    assert results.flaky_tests == ["test_ops::test_third_time"]
    assert [test["name"] for test in results.failed_tests] == ["test_never", "test_leaks", "test_passes_then_leaks"]


ONE_SUITE = {
    "Gradle writes each attempt": ([case(FAIL), case(name="other"), case(FAIL), case()], (2, 0, 0, 1)),
    "it fails each time": ([case(FAIL), case(FAIL)], FAILED),
    "it passes and then fails": ([case(), case(FAIL)], FAILED),
    "it is skipped on the retry": ([case(FAIL), case(SKIP)], FAILED),
    "it passes twice": ([case(), case()], PASSED),
    "it is skipped twice": ([case(SKIP), case(SKIP)], SKIPPED),
    "its own times overrule the order": (
        [case(FAIL, timestamp="2026-05-04T10:00:09"), case(timestamp="2026-05-04T10:00:01")],
        FAILED,
    ),
    "Surefire's flakyFailure": ([case("<flakyFailure><stackTrace>at A</stackTrace></flakyFailure>")], FLAKY),
    "Surefire's flakyError": ([case("<flakyError/><flakyError/>")], FLAKY),
    "Surefire's rerunFailure": ([case(FAIL + "<rerunFailure/><rerunError/>")], FAILED),
    "a rerunError alone": ([case("<rerunError/>")], FAILED),
    "PyTorch's rerun, then a pass": ([case("<rerun/>"), case()], FLAKY),
    "PyTorch's rerun, then a failure": ([case("<rerun/><rerun/>" + FAIL)], FAILED),
    "a status alone": ([case(status="errored")], FAILED),
    "one name in two classes": ([case(FAIL), case(classname="other")], (1, 1, 0, 0)),
    "one name in two source files": ([case(FAIL, file="a.js"), case(file="b.js")], (1, 1, 0, 0)),
    "long names that differ at the end": ([case(FAIL, name="x" * 999), case(name="x" * 998 + "y")], (1, 1, 0, 0)),
    "no names": ([case(FAIL, name=None), case(name=None)], (1, 1, 0, 0)),
}


@pytest.mark.parametrize("story", ONE_SUITE)
def test_within_a_suite_the_last_attempt_counts(tmp_path, story):
    cases, expected = ONE_SUITE[story]

    assert tally(read(tmp_path, suite(*cases))) == expected


TWO_SUITES = {
    "the pass is later": (suite(case(FAIL), at="10:00:00", time=60), suite(case(), at="10:01:00"), FLAKY),
    "the failure is later": (suite(case(FAIL), at="10:05:00"), suite(case(), at="10:00:00"), FAILED),
    "neither has a time": (suite(case(FAIL)), suite(case()), FAILED),
    "the failure has no time": (suite(case(FAIL)), suite(case(), at="10:00:00"), FAILED),
    "the pass has no time": (suite(case(FAIL), at="10:00:00"), suite(case()), FAILED),
    "the time is no time": (suite(case(FAIL), at="25:00:00"), suite(case(), at="10:00:00"), FAILED),
    "the time is unset": (suite(case(FAIL), timestamp="1970-01-01T00:00:00"), suite(case(), at="10:00:00"), FAILED),
    "they began together": (suite(case(FAIL), at="10:00:00"), suite(case(), at="10:00:00"), FAILED),
    "they ran side by side": (suite(case(FAIL), at="10:00:00", time=600), suite(case(), at="10:00:05"), FAILED),
    "fractions decide": (suite(case(FAIL), at="10:00:00.1"), suite(case(), at="10:00:00.2345678"), FLAKY),
    "zones decide": (suite(case(FAIL), at="11:00:00+0200"), suite(case(), at="10:00:00Z"), FLAKY),
    "only one has a zone": (suite(case(FAIL), at="09:00:00"), suite(case(), at="10:00:00Z"), FAILED),
    "Mocha's times": (
        suite(case(FAIL), timestamp="Thu, 30 Apr 2026 23:10:07 GMT"),
        suite(case(), timestamp="Fri, 01 May 2026 00:10:07 GMT"),
        FLAKY,
    ),
    "unittest-xml-reporting's names": (
        suite(case(FAIL, timestamp="2026-05-04T10:00:00"), name="ops-20260504100000", time=600),
        suite(case(timestamp="2026-05-04T10:00:05"), name="ops-20260504100005"),
        FLAKY,
    ),
    "another shard skips it": (suite(case(), at="10:00:00"), suite(case(SKIP), at="10:05:00"), PASSED),
    "pytest passes it twice": (suite(case(), name="pytest"), suite(case(), name="pytest"), PASSED),
    "suites of other names": (
        suite(case(FAIL), name="npu", at="10:00:00"),
        suite(case(), name="cpu", at="10:05:00"),
        (1, 1, 0, 0),
    ),
}


@pytest.mark.parametrize("story", TWO_SUITES)
def test_between_suites_a_pass_counts_only_if_the_files_say_that_it_came_last(tmp_path, story):
    *suites, expected = TWO_SUITES[story]

    for number, ordered in enumerate((suites, suites[::-1])):
        assert tally(read(tmp_path / f"two-{number}", *ordered)) == expected
        assert tally(read(tmp_path / f"one-{number}", f"<testsuites>{''.join(ordered)}</testsuites>")) == expected


def test_flaky_tests_leave_room_to_describe_those_that_failed(tmp_path):
    long = f"<failure>{'x' * 4_000}</failure>"
    flaky = [case(inside, name=f"flaky {number}") for inside in (long, "") for number in range(250)]
    results = read(tmp_path, suite(*flaky, case(FAIL)))

    assert tally(results) == (250, 1, 0, 250)
    assert [(test["name"], test["stacktrace"]) for test in results.failed_tests] == [("adds", "trace")]


@pytest.mark.parametrize(
    ("raw", "shown"),
    [
        (b"\x1b[31mred\x1b[0m", "red"),
        (b"<![CDATA[\x1b[1;31mred]]>", "red"),
        (b"&#27;[31mred&#x1b;[0m &#65;", "red A"),
        (b"a\x00\x07b", "a#x00#x07b"),
        (b"\xef\xbf\xbe &#xD83D;", "#xFFFE #xD83D"),
        (b"cut \xe2\x82", "cut \ufffd"),
    ],
)
def test_what_xml_forbids_in_a_tests_output_loses_no_test(tmp_path, raw, shown):
    text = suite(case("<system-out>@</system-out>"), case("<error>@</error>", name="b"), case(name="c"))
    (tmp_path / "junit.xml").write_bytes(text.encode().replace(b"@", raw))
    results = read(tmp_path)

    assert (tally(results), results.failed_tests[0]["stacktrace"]) == ((2, 1, 0, 0), shown)


def test_a_forbidden_reference_may_span_two_chunks(tmp_path):
    start = "<testsuite><system-out>".ljust(CHUNK - 2, "x")

    assert tally(read(tmp_path, f"{start}&#27;</system-out>{case()}</testsuite>")) == PASSED


@pytest.mark.parametrize(
    ("declared", "actual"),
    [("UTF-16", "utf-16"), ("ISO-8859-1", "latin-1"), ("utf-8", "utf-8-sig"), ("utf-16", "utf-8")],
)
def test_a_name_survives_its_encoding(tmp_path, declared, actual):
    text = f'\r\n<?xml version="1.0" encoding="{declared}"?>' + suite(case("<error>\x1b</error>", name="Größe"))
    (tmp_path / "junit.xml").write_bytes(text.encode(actual))

    assert [test["name"] for test in read(tmp_path).failed_tests] == ["Größe"]


def test_a_suites_own_totals_count_only_in_a_file_that_lists_no_test(tmp_path):
    totals = {"tests": 6, "failures": 1, "errors": 1, "skipped": 1}
    unlisted = f'<testsuites tests="6">{suite(**totals)}</testsuites>'
    write_files(tmp_path, {"a.xml": unlisted, "b.xml": suite(case(), **totals)})

    assert tally(read_junit([str(tmp_path)])) == (4, 2, 1, 0)


def test_public_files_give_the_counts_that_their_project_has():
    if not (reference := os.environ.get("CRCR_REFERENCE_DATA")):
        pytest.skip("set CRCR_REFERENCE_DATA to a folder with junit/counts.csv, to read other tools' public files")
    folder = Path(reference, "junit")
    rows = list(csv.DictReader((folder / "counts.csv").read_text().splitlines()))
    read_ones = {file.name: read_junit([str(file)]) for file in folder.glob("*.xml")}
    theirs = {row["file"]: tuple(int(row[name]) for name in ("passed", "failed", "skipped", "tests")) for row in rows}
    # This one is cut off, so that project refuses it and has no row. Here the one whole test in it counts.
    theirs["pytest-corrupt-xml.xml"] = (1, 0, 0, 1)

    assert {name: tuple(results.counts.values()) for name, results in read_ones.items()} == theirs
    assert {name for name, results in read_ones.items() if results.warnings} == {
        "non-junit.xml",
        "pytest-corrupt-xml.xml",
    }
