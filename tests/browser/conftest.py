import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from crcr_cli.demo.stage import set_stage
from tests.harness.processes import PATIENCE
from tests.harness.story import UPSTREAM, state

LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1"


@pytest.fixture(scope="module")
def browser():
    """A browser that CRCR_CHROMIUM names must work: only the lack of any is a reason to skip."""
    found = map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])
    if not (path := os.environ.get("CRCR_CHROMIUM") or next(filter(None, found), None)):
        pytest.skip("install Chromium, or set CRCR_CHROMIUM to its path, to test the pages in a browser")
    expect.set_options(timeout=PATIENCE * 1_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[LOOPBACK_ONLY])


@pytest.fixture
def stage():
    with set_stage(UPSTREAM, b"L4: [acme/npu]") as stage:
        yield stage


@pytest.fixture
def blocked(stage):
    """A pull request that acme/npu failed, and the run."""
    npu, pr = stage.sandbox.backend("acme/npu"), stage.sandbox.upstream.open_pr()
    stage.wait_until(lambda: npu.received, "the dispatch")
    run = npu.run(pr)
    run.complete("test", "failure", failed_tests_detail=[{"name": "test_add", "message": "1 != 2 " * 80}])
    stage.wait_until(lambda: state(pr.gate) == "failure", "the gate")
    stage.settle()
    return pr, run


@pytest.fixture
def new_tab(browser, stage):
    """A script's error, or anything that the Content-Security-Policy stops, fails the test."""
    tabs, complaints = [], []

    def open_tab(**options):
        tabs.append(tab := browser.new_page(base_url=stage.server.url, **options))
        tab.set_default_timeout(PATIENCE * 1_000)
        tab.on("pageerror", complaints.append)
        tab.on("console", lambda line: "Content Security Policy" in line.text and complaints.append(line.text))
        return tab

    yield open_tab
    for tab in tabs:
        tab.close()
    assert complaints == []
