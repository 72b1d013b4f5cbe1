"""Is it my PR? For the check, the pages and `crcr explain`."""

from collections.abc import Callable, Iterator

from crcr.core.markdown import code, link
from crcr.core.text import clip
from crcr.core.times import for_people
from crcr.levels.incidents import IncidentBrief
from crcr.results.outcomes import Blame, Comparison, Outcome

LABELS = {
    Blame.ALREADY_FAILING: "Already failing",
    Blame.FLAKY: "Flaky",
    Blame.NEW_HERE: "New here",
    Blame.UNKNOWN: "Unknown",
}
_UNNAMED = "Without the names of all failed tests, the relay cannot tell whether the cause is the same."
# A URL can have 2,000 characters, and triple when it is quoted.
_LONGEST_LINK = 1_000


def reason(compared: Comparison, quote: Callable[[str], str] = str) -> str:
    """`quote` makes a branch's name safe for where this goes."""
    others, blame = compared.others, compared.blame
    failed = sum(each.failed for each in others)
    if blame is Blame.FLAKY:
        return "The job has both passed and failed on this commit."
    if blame is Blame.ALREADY_FAILING:
        where = _on_pulls(compared) if compared.differs_from_base else _elsewhere(compared, quote)
        return f"{where}." if compared.names_all_tests else f"{where}. {_UNNAMED}"
    if blame is Blame.NEW_HERE and not failed:
        return f"The job passed in all of its last {len(others)} runs elsewhere, so this change is the likely cause."
    sentences = []
    if compared.fails_on_base or compared.fails_on_pulls:
        sentences.append(f"{_elsewhere(compared, quote)}, but {_difference(compared)}.")
    if blame is Blame.NEW_HERE:
        sentences.append(
            f"None of its last {len(others)} runs elsewhere failed in this way, so this change is the likely cause."
        )
    if sentences:
        return " ".join(sentences)
    if failed:
        return f"The job failed in {failed} of its last {len(others)} runs elsewhere, which settles nothing."
    return "The job has too few results elsewhere in the 24 hours before to compare with."


def _elsewhere(compared: Comparison, quote: Callable[[str], str]) -> str:
    if not compared.fails_on_base:
        return _on_pulls(compared)
    kind = "nightly run of" if compared.on_base[0].is_nightly else "run on"
    return f"The job's latest {kind} {quote(compared.base_ref)} failed too"


def _on_pulls(compared: Comparison) -> str:
    pulls = compared.on_other_pulls
    return f"The job failed on {sum(each.failed for each in pulls)} of the last {len(pulls)} other pull requests"


def _difference(compared: Comparison) -> str:
    if compared.failed_tests == 0:
        return "this run reports no failed test, so it may have broken before its tests"
    if compared.is_sure_of_tests:
        return "that does not account for every test that fails here"
    return "nothing shows that the same tests failed there"


def tests_lead(compared: Comparison) -> str:
    count = compared.only_here_count
    tests = "1 test fails" if count == 1 else f"{count:,} tests fail"
    return f"{tests} only here{'' if compared.is_sure_of_tests else ', as far as the other runs named theirs'}"


def evidence(compared: Comparison, quote: Callable[[str], str] = str) -> Iterator[tuple[str, Outcome]]:
    """Each result, with where it ran."""
    if compared.passed_here:
        yield "This commit", compared.passed_here
    for outcome in compared.on_base:
        yield f"{quote(compared.base_ref)}{' (nightly)' if outcome.is_nightly else ''}", outcome
    for outcome in compared.on_other_pulls:
        yield f"#{outcome.pr_number}", outcome


def markdown(compared: Comparison) -> str:
    parts = ["### Is it my PR?", f"**{LABELS[compared.blame]}.** {reason(compared, code)}"]
    if compared.only_here:
        more = compared.only_here_count - len(compared.only_here)
        names = ", ".join(code(clip(name, 200)) for name in compared.only_here)
        parts.append(f"{tests_lead(compared)}: {names}{f' and {more:,} more' if more else ''}.")
    lines = [
        f"- {where}: {_result(outcome)} at {for_people(outcome.at)}" for where, outcome in evidence(compared, code)
    ]
    return "\n\n".join(filter(None, [*parts, "\n".join(lines)]))


def during(incident: IncidentBrief) -> str:
    return (
        f"**It ran during an upstream incident**, so the cause may not be this change. {code(incident.by)} declared "
        f"incident {code(incident.id)}, from {for_people(incident.since)}: {code(incident.reason)}"
    )


def _result(outcome: Outcome) -> str:
    word = "failed" if outcome.failed else "passed"
    return link(word, outcome.url) if outcome.url and len(outcome.url) <= _LONGEST_LINK else word
