"""How urgent the write of a job's check is."""

from crcr.core.conclusion import Conclusion
from crcr.github.budget import Priority
from crcr.github.check_runs import Check, PostedCheck
from crcr.levels.effective_level import EffectiveLevel
from crcr.results.model import Job


def of_job(job: Job, wanted: Check, effective: EffectiveLevel | None, *, is_waived: bool = False) -> Priority:
    if job.check is None:
        return Priority.START if wanted.conclusion is None else Priority.RESULT
    if passes(job.check) or not passes(wanted):
        return Priority.RESULT
    if is_waived:
        return Priority.NEW_GATE
    is_set_aside = wanted.conclusion is Conclusion.NEUTRAL or effective is None or effective.overrides
    return Priority.FREE if is_set_aside else Priority.RESULT


def passes(check: Check | PostedCheck | None) -> bool:
    return check is not None and check.conclusion is not None and check.conclusion.passes
