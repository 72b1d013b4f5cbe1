"""A probe is a repo that tests the relay, with jobs that are meant to go wrong."""

import re
from functools import lru_cache

from crcr.core.conclusion import Conclusion

_EXPECTED = {"fail": Conclusion.FAILURE, "cancel": Conclusion.CANCELLED, "timeout": Conclusion.TIMED_OUT}


@lru_cache(maxsize=1_000)
def expected_of(job_name: str) -> Conclusion:
    match = re.search("(?<![a-z0-9])x(fail|cancel|timeout)", job_name.lower())
    return _EXPECTED[match[1]] if match else Conclusion.SUCCESS
