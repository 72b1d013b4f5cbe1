"""A verdict's reason in plain words. It holds nobody else's text, so it can go anywhere."""

from collections.abc import Sequence

from crcr.core.level import Level
from crcr.core.times import DAY, duration
from crcr.evaluator.metrics import Metric
from crcr.evaluator.scorecard import Criterion, CriterionState, Scorecard

PROBE = "It is a probe, which is never moved."

NAMES = {
    Metric.PASS_RATE: "pass rate",
    Metric.TIMEOUT_RATE: "timeout rate",
    Metric.QUEUE_TIME: "average queue time",
    Metric.EXECUTION_TIME: "longest job",
    Metric.OVERRUN_RATE: "overrun rate",
    Metric.END_TO_END_TIME: "median end-to-end time",
    Metric.TENURE: "time at L2 or above",
    Metric.RESULTS: "results",
    Metric.INVALID_RATE: "invalid callbacks",
}
STATES = {
    CriterionState.MET: "met",
    CriterionState.UNMET: "not met",
    CriterionState.ONE_OFF: "one bad day",
    CriterionState.NO_DATA: "too little data",
}
_COMPARISONS = {Metric.PASS_RATE: "over", Metric.TENURE: "at least", Metric.RESULTS: "at least"}


def value(metric: Metric, number: float | None, target: float | None = None) -> str:
    """With as many digits as it takes to tell it from the target."""
    if number is None:
        return "-"
    if metric is Metric.RESULTS:
        return f"{number:,.0f}"
    if not metric.endswith("_rate"):
        is_blurred = target is not None and number != target and duration(number) == duration(target)
        return (
            f"{'just over' if number > (target or 0) else 'just under'} {duration(number)}"
            if is_blurred
            else duration(number)
        )
    others = {0, 1, target} - {number}
    digits = next((digits for digits in range(1, 6) if round(number, digits + 2) not in others), 6)
    return f"{number * 100:.{digits}f}".rstrip("0").rstrip(".") + "%"


def measured(criterion: Criterion) -> str:
    return value(criterion.name, criterion.value, criterion.target)


def target(criterion: Criterion) -> str:
    return f"{_COMPARISONS.get(criterion.name, 'under')} {value(criterion.name, criterion.target)}"


def period(criterion: Criterion) -> str:
    return f"{criterion.since:%Y-%m-%d} to {criterion.until:%Y-%m-%d}"


def at_l4(breaches: Sequence[Criterion]) -> str:
    decision = "Only a Core Maintainer moves a repo from L4."
    return f"{decision} At L3 it would be demoted: {_failings(breaches)}." if breaches else decision


def silent(silence: float, most: float) -> str:
    return f"It has sent no result for {duration(silence)} at this level, and the limit is {duration(most)}."


def invalid(refused: int, callbacks: int) -> str:
    return f"{refused:,} of its {callbacks:,} callbacks in the last week were invalid."


def breached(criteria: Sequence[Criterion]) -> str:
    return f"It breaches the rule for L3, whichever day is left out: {_failings(criteria)}."


def too_few_results(results: Criterion) -> str:
    return f"It has {results.samples:,} of the {results.target:,.0f} results in 14 days that L2 needs."


def too_few_jobs(pass_rate: Criterion, least: int) -> str:
    return f"From {period(pass_rate)} it has {pass_rate.samples:,} of the {least:,} counted jobs needed to judge it."


def staying(unmet: Sequence[Criterion]) -> str:
    if one_offs := [NAMES[each.name] for each in unmet if each.state is CriterionState.ONE_OFF]:
        return f"It stays: one day alone accounts for its {' and '.join(one_offs)}."
    return "It meets the rule for staying at L3. Only a Core Maintainer moves a repo to L4."


def not_yet(unmet: Sequence[Criterion]) -> str:
    return f"Not yet: {'; '.join(map(_failing, unmet[:3]))}" + (f"; and {len(unmet) - 3} more." if unmet[3:] else ".")


def qualifies(criteria: Sequence[Criterion], level: Level) -> str:
    if level is Level.L2:
        results, refused = criteria[0].samples, measured(criteria[1])
        return f"It reports properly: {results:,} results in 14 days, and {refused} of its callbacks invalid."
    weeks = len({criterion.until for criterion in criteria})
    in_weeks = f"each of the last {weeks} weeks" if weeks > 1 else "the last week"
    return f"It met every target in {in_weeks}, after {(criteria[0].value or 0) // DAY:.0f} days at L2 or above."


def outlook(card: Scorecard) -> str | None:
    if card.failures_to_breach:
        failures = f"{card.failures_to_breach:,} more failure{'s' if card.failures_to_breach > 1 else ''}"
        return f"{failures} this week would breach the pass rate."
    if card.level > Level.L2 or card.target_level or card.is_probe:
        return None
    if card.qualifies_on is None:
        return "At its recent volume it would not qualify."
    return f"At its recent volume, with every new job on target, it would qualify on {card.qualifies_on}."


def _failings(criteria: Sequence[Criterion]) -> str:
    return "; ".join(_failing(each) for each in criteria if each.state is CriterionState.UNMET)


def _failing(criterion: Criterion) -> str:
    name = NAMES[criterion.name]
    when = "" if criterion.name is Metric.TENURE else f" up to {criterion.until:%Y-%m-%d}"
    if criterion.value is None:
        return f"no sample of {name}{when}"
    return f"{name} {measured(criterion)}{when}, which must be {target(criterion)}"
