"""A result in brief, and how a failure stands beside the same job's other results."""

from enum import StrEnum

from msgspec import Struct

from crcr.core.text import digest

ENOUGH = 3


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
