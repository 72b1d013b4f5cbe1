"""Limits on this process, so that a reader that blows up or goes quadratic is killed."""

import math
import re
import resource
import time
from contextlib import contextmanager
from pathlib import Path

MEGABYTES, CPU_SECONDS = 500, 10


@contextmanager
def capped(megabytes=MEGABYTES, cpu_seconds=CPU_SECONDS):
    """Each is on top of what is used already. CPU time does not depend on how busy the machine is."""
    in_use = int(re.search(r"VmSize:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
    caps = {
        resource.RLIMIT_AS: in_use + megabytes * 1024**2,
        resource.RLIMIT_CPU: math.ceil(time.process_time()) + cpu_seconds,
        resource.RLIMIT_CORE: 0,
    }
    before = {kind: resource.getrlimit(kind) for kind in caps}
    for kind, cap in caps.items():
        resource.setrlimit(kind, (cap, before[kind][1]))
    try:
        yield
    finally:
        for kind, limits in before.items():
            resource.setrlimit(kind, limits)
