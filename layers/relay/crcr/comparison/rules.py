"""Is it my PR? A failure beside the same job's results elsewhere. It is advice, and changes no conclusion."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from crcr.core.text import digest
from crcr.core.times import DAY

WINDOW = DAY
MOST_COMPARED = 5
ENOUGH = 3
MOST_NAMED = 20


class Blame(StrEnum):
    ALREADY_FAILING = "already_failing"
    FLAKY = "flaky"
    NEW_HERE = "new_here"
    UNKNOWN = "unknown"


class Outcome(Struct, frozen=True, omit_defaults=True):
    """One result of a job, in brief."""

    failed: bool
    at: float
    dispatched_at: float
    run_id: str
    page: str
    url: str | None = None
    head_sha: str | None = None
    pr_number: int | None = None
    is_nightly: bool = False
    tests: tuple[str, ...] = ()  # the `fingerprint` of each failed one
    names_all_tests: bool = True
    is_void: bool = False  # cancelled or skipped after all, which takes an earlier outcome back
    failed_tests: int = 0  # named or not
    workflow_id: str | None = None


class Comparison(Struct, frozen=True, omit_defaults=True):
    """The outcomes come newest first."""

    base_ref: str
    on_base: tuple[Outcome, ...] = ()
    on_other_pulls: tuple[Outcome, ...] = ()
    passed_here: Outcome | None = None
    only_here: tuple[str, ...] = ()  # the first of the tests that failed in none of those
    only_here_count: int = 0
    is_sure_of_tests: bool = True  # every failure among those named all of its tests
    # How the failure differs from those. The first release did not look.
    failed_tests: int | None = None
    names_all_tests: bool = True
    differs_from_base: bool = False
    is_unexplained: bool = False  # some part of it is neither in the base's latest run nor on enough pull requests
    is_unseen: bool = False  # some part of it is in none of them

    @property
    def others(self) -> tuple[Outcome, ...]:
        return *self.on_base, *self.on_other_pulls

    @property
    def fails_on_base(self) -> bool:
        return bool(self.on_base) and self.on_base[0].failed

    @property
    def fails_on_pulls(self) -> bool:
        return sum(outcome.failed for outcome in self.on_other_pulls) >= ENOUGH

    @property
    def blame(self) -> Blame:
        if (self.fails_on_base or self.fails_on_pulls) and not (self.is_unexplained or self.only_here_count):
            return Blame.ALREADY_FAILING
        # Before `new here`: a pass on this very head says more than any number of passes elsewhere.
        if self.passed_here:
            return Blame.FLAKY
        is_new = (self.is_unseen and self.is_sure_of_tests) or not any(outcome.failed for outcome in self.others)
        if is_new and len(self.others) >= ENOUGH:
            return Blame.NEW_HERE
        return Blame.UNKNOWN


def fingerprint(test: str) -> str:
    return digest(test)[:10]


def compare(
    failure: Outcome,
    failed_tests: Sequence[str],
    base_ref: str,
    on_base: Iterable[Outcome],
    on_pulls: Iterable[Outcome],
    passed_here: Outcome | None,
) -> Comparison:
    """A re-run of an old commit ends late, so the order is that of the dispatches."""

    def in_order(outcomes: Iterable[Outcome]) -> list[Outcome]:
        # Two workflow files can have one name. The first release stored no ids.
        alike = (
            each for each in outcomes if not failure.workflow_id or each.workflow_id in (None, failure.workflow_id)
        )
        return sorted(alike, key=lambda outcome: (outcome.dispatched_at, outcome.at))

    by_run = {outcome.run_id: outcome for outcome in in_order(on_base)}
    elsewhere = (each for each in on_pulls if each.pr_number != failure.pr_number and each.head_sha != failure.head_sha)
    by_pull = {outcome.pr_number: outcome for outcome in in_order(elsewhere)}
    base = in_order(each for each in by_run.values() if not each.is_void)[::-1][:MOST_COMPARED]
    pulls = sorted((each for each in by_pull.values() if not each.is_void), key=lambda outcome: -outcome.at)[
        :MOST_COMPARED
    ]
    failing_elsewhere = {test for outcome in base + pulls for test in outcome.tests}
    only_here = [test for test in failed_tests if fingerprint(test) not in failing_elsewhere] if base or pulls else []
    symptoms = list(_symptoms(failure))
    not_on_base = [shows for shows in symptoms if not any(map(shows, base[:1]))]
    return Comparison(
        base_ref,
        on_base=tuple(replace(outcome, tests=()) for outcome in base),
        on_other_pulls=tuple(replace(outcome, tests=()) for outcome in pulls),
        passed_here=passed_here,
        only_here=tuple(only_here[:MOST_NAMED]),
        only_here_count=len(only_here),
        is_sure_of_tests=all(outcome.names_all_tests for outcome in base + pulls),
        failed_tests=failure.failed_tests,
        names_all_tests=failure.names_all_tests,
        differs_from_base=bool(not_on_base),
        is_unexplained=any(sum(map(shows, pulls)) < ENOUGH for shows in not_on_base),
        is_unseen=any(not any(map(shows, base + pulls)) for shows in symptoms),
    )


def _symptoms(failure: Outcome) -> Iterator[Callable[[Outcome], bool]]:
    """For each thing that is known of a failure, whether another outcome shows it too."""

    def has_failed(test: str) -> Callable[[Outcome], bool]:
        return lambda other: test in other.tests

    yield from map(has_failed, failure.tests)
    if not failure.failed_tests:
        # As when the build breaks.
        yield lambda other: other.failed and not (other.failed_tests or other.tests)
    elif not failure.names_all_tests:
        yield lambda other: max(other.failed_tests, len(other.tests)) >= failure.failed_tests
