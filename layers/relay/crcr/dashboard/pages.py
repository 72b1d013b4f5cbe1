"""The pages that anyone may read."""

import re
from functools import partial

from aws_lambda_powertools.event_handler import Response

from crcr.api.bodies import read_pr_number, read_repo
from crcr.core.errors import Malformed, NotFound
from crcr.dashboard.backend_pages import Dashboard
from crcr.dashboard.grid import RESULT_FILTERS, GridFilters
from crcr.dashboard.page_versions import PageVersions
from crcr.dashboard.pull_page import PullPage
from crcr.dashboard.read_self_runs import ReadSelfRuns
from crcr.dashboard.rendering import HEADERS, STATIC_TYPES, redirect, render, static_file
from crcr.dashboard.site import Site
from crcr.levels.read_levels import ReadLevels

CHART_DAYS = ("14", "30", "90")


def add_routes(site: Site) -> None:
    app, relay = site.app, site.relay

    def chosen(name: str, options: tuple[str, ...]) -> str:
        if (value := app.query(name) or "") and value not in options:
            raise Malformed(f"{name} must be one of {', '.join(options)}")
        return value

    def version_of(repo: str | None = None) -> str:
        return relay[PageVersions].of_results(repo)

    @app.get("/")
    def home() -> Response[str]:
        return redirect("/crcr")

    @app.get("/crcr")
    def overview() -> Response[str]:
        dashboard, search = relay[Dashboard], (app.query("q") or "").strip()[:100]
        if re.fullmatch("#[0-9]{1,10}", search):
            return redirect(f"/pr/{search[1:]}")
        return site.live_page(
            "overview.html",
            version_of(),
            lambda may: (
                dashboard.overview(search, for_maintainer=may)
                | {"search": search, "allowlist_repo": relay.settings.allowlist_repo}
            ),
        )

    @app.get("/crcr/<owner>/<name>")
    def repo(owner: str, name: str) -> Response[str]:
        dashboard, repo, cursor = relay[Dashboard], read_repo(owner, name), app.query("cursor")
        job = (app.query("job") or "").strip()[:200]
        filters = GridFilters(job, chosen("result", tuple(RESULT_FILTERS)), chosen("event", ("pr", "push")))
        shown = {
            "filters": filters,
            "cursor": cursor,
            "days": chosen("days", CHART_DAYS),
            "allowlist_repo": relay.settings.allowlist_repo,
        }
        read = partial(dashboard.repo, repo, filters, cursor)
        return site.live_page("repo.html", version_of(repo), lambda may: read(for_maintainer=may) | shown)

    @app.get("/crcr/<owner>/<name>/job")
    def job(owner: str, name: str) -> Response[str]:
        dashboard, repo = relay[Dashboard], read_repo(owner, name)
        read = partial(dashboard.job, repo, app.query("commit") or "", app.query("name") or "")
        return site.live_page("job.html", version_of(repo), lambda may: read(for_maintainer=may))

    @app.get("/crcr/<owner>/<name>/run")
    def self_run(owner: str, name: str) -> Response[str]:
        repo = read_repo(owner, name)
        read = partial(relay[ReadSelfRuns].one, repo, app.query("id") or "")
        return site.live_page("run.html", version_of(repo), lambda may: read(for_maintainer=may))

    @app.get("/crcr/<owner>/<name>/badge.svg")
    def badge(owner: str, name: str) -> Response[str]:
        levels = relay[ReadLevels]()
        entry = relay[Dashboard].entry(levels, read_repo(owner, name), for_maintainer=False)
        target = levels.rules.policy.criteria.pass_rate
        return render("badge.svg", 200, {"Cache-Control": "public, max-age=300"}, [], entry=entry, target=target)

    @app.get("/pr/<number>")
    def pull_request(number: str) -> Response[str]:
        pr_number = read_pr_number(number)
        version = relay[PageVersions].of_pull(pr_number)
        return site.live_page("pull.html", version, lambda may: relay[PullPage](pr_number, for_maintainer=may))

    @app.get("/static/<name>")
    def static(name: str) -> Response[str]:
        if name not in STATIC_TYPES:
            raise NotFound("there is no such file")
        # Its address changes with its content.
        headers = HEADERS | {"Cache-Control": "public, max-age=31536000, immutable"}
        return Response(200, f"{STATIC_TYPES[name]}; charset=utf-8", static_file(name), headers)
