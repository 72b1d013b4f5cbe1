"""Waits until another job of this GitHub run has a runner, so that its queue time is the real one."""

from __future__ import annotations

import os
import time
from typing import Any

from crcr_report import log, web
from crcr_report.errors import Refused, Unreachable
from crcr_report.providers import Run, required

PAGE_SIZE = 100
MOST_PAGES = 20
PATIENCE = 30
SHORTEST_POLL = 1
LONGEST_POLL = 60
# GitHub may take a moment to list a job. After this long, the name is wrong.
LISTED_WITHIN = 60


def wait_for_runner(run: Run, job_name: str, minutes: float) -> None:
    """Whatever goes wrong, it returns, and the start is reported."""
    jobs = _Jobs(run)
    began = time.monotonic()
    log.say(f"waiting for {job_name} to get a runner")
    while True:
        waited = time.monotonic() - began
        try:
            status = jobs.status_of(job_name)
        except Refused as error:
            log.warn(f"{error}; to wait, this job needs `permissions: actions: read`. Reporting the start now")
            return
        except Unreachable as error:
            log.say(str(error))
            status = "unknown"
        if status in ("in_progress", "completed"):
            return
        if status is None and waited >= min(LISTED_WITHIN, minutes * 60):
            log.warn(f"this run has no job named {job_name}; job-name must be as GitHub shows it. Reporting the start")
            return
        if waited >= minutes * 60:
            log.warn(f"{job_name} was not seen to start in {minutes:g} minutes. Reporting the start now")
            return
        time.sleep(min(max(waited / 10, SHORTEST_POLL), LONGEST_POLL, minutes * 60 - waited))


class _Jobs:
    def __init__(self, run: Run) -> None:
        repo = f"{required('GITHUB_API_URL')}/repos/{required('GITHUB_REPOSITORY')}"
        self._url = f"{repo}/actions/runs/{run.id}/attempts/{run.attempt}/jobs?per_page={PAGE_SIZE}"
        self._pages: dict[int, web.Answer] = {}

    def status_of(self, name: str) -> str | None:
        for number in range(1, MOST_PAGES + 1):
            jobs = self._page(number)
            for job in jobs:
                if isinstance(job, dict) and job.get("name") == name:
                    return str(job.get("status"))
            if len(jobs) < PAGE_SIZE:
                break
        return None

    def _page(self, number: int) -> list[Any]:
        # An unchanged page costs none of the repo's hourly allowance, which all its runs share.
        etag = self._pages[number].headers.get("ETag", "") if number in self._pages else ""
        token = os.environ.get("CRCR_GITHUB_TOKEN", "")
        answer = web.call("GitHub", f"{self._url}&page={number}", token, PATIENCE, etag=etag)
        if answer.status != web.NOT_MODIFIED:
            self._pages[number] = answer
        jobs = self._pages[number].fields.get("jobs")
        return jobs if isinstance(jobs, list) else []
