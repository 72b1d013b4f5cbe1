"""The OpenAPI description of the JSON API. The tests hold every real answer to it."""

import re
from functools import cache
from typing import Any

import msgspec

from crcr import __version__
from crcr.api.bodies import AcceptBody, ImportBody, IncidentBody, OverrideBody, Reasoned, WaiverBody
from crcr.api.replaying import ReplayBody
from crcr.comparison.rules import Blame
from crcr.config.allowlist import Subscription
from crcr.config.model import FILES
from crcr.config.policy import Mode
from crcr.core.level import Level
from crcr.diagnostics.checkups import Checkup
from crcr.diagnostics.explanations import Explanation
from crcr.evaluator.samples import LeftOut
from crcr.evaluator.scorecard import Ground, Scorecard
from crcr.gate.rules import State
from crcr.history.model import ChangeKind
from crcr.levels.overrides import Target
from crcr.results.model import Conclusion, Source
from crcr.results.triage import CONFIDENCES, Category
from crcr.webhooks.events import SELF_REPORTS

Schema = dict[str, Any]

TEXT, COUNT, NUMBER, FLAG = ({"type": kind} for kind in ("string", "integer", "number", "boolean"))
TIME = {"type": "string", "format": "date-time"}


def _object(*bases: Schema, **fields: Schema) -> Schema:
    properties = {name: each for base in bases for name, each in base["properties"].items()} | fields
    return {"type": "object", "properties": properties, "required": list(properties)}


def _maybe(schema: Schema) -> Schema:
    return {"anyOf": [schema, {"type": "null"}]}


def _list(schema: Schema) -> Schema:
    return {"type": "array", "items": schema}


def _map(schema: Schema) -> Schema:
    return {"type": "object", "additionalProperties": schema}


def _one_of(*options: str) -> Schema:
    return {"enum": list(dict.fromkeys(map(str, options)))}


def _page(**entries: Schema) -> Schema:
    return _object(**{name: _list(entry) for name, entry in entries.items()}, next=_maybe(TEXT))


_LEVEL, _EFFECTIVE, _CONCLUSION = _one_of(*Level), _one_of(*Level, *Target), _maybe(_one_of(*Conclusion))
_FILE = _object(
    loaded_at=_maybe(TIME), checked_at=_maybe(TIME), error=_maybe(TEXT), error_line=_maybe(COUNT), warnings=_list(TEXT)
)
_FILES = _object(**dict.fromkeys(FILES, _FILE))
_OVERRIDE = _object(repo=TEXT, level=_one_of(*Target), reason=TEXT, by=TEXT, since=TIME, expires_at=TIME)
_INCIDENT = _object(id=TEXT, state=_one_of("active", "over", "withdrawn"), reason=TEXT, by=TEXT, since=TIME, until=TIME)
_PIN = _object(repo_id=_maybe(COUNT), renamed_to=_maybe(TEXT), claimed_by=_maybe(COUNT))
_REPO = _object(
    _PIN,
    nightly_at=_maybe(TIME),
    stale=FLAG,
    repo=TEXT,
    level=_EFFECTIVE,
    formal_level=_LEVEL,
    device=_maybe(TEXT),
    oncalls=_list(TEXT),
    events=_list(_one_of(*Subscription)),
    overrides=_list(_OVERRIDE),
    unreachable=_maybe(_object(since=_maybe(TIME), cause=TEXT)),
)
_NAMED_JOB = _object(
    pr_number=COUNT, workflow_name=TEXT, job_name=TEXT, run_id=TEXT, run_attempt=COUNT, conclusion=_CONCLUSION
)
_JOB = _object(
    _NAMED_JOB,
    **dict.fromkeys(("downstream_repo", "event_type", "delivery_id", "pytorch_head_sha"), TEXT),
    **dict.fromkeys(("started_at", "completed_at", "received_at"), _maybe(TIME)),
    **dict.fromkeys(("queue_time", "execution_time"), _maybe(NUMBER)),
    **dict.fromkeys(("url", "artifact_url"), _maybe(TEXT)),
    downstream_repo_level=_LEVEL,
    status=_one_of("in_progress", "completed"),
    left_out=_maybe(_one_of(*LeftOut)),
    conclusion_source=_maybe(_one_of(*Source)),
    hit_timeout=_maybe(FLAG),
    inconsistent=FLAG,
    test_results=_maybe(_object(passed=COUNT, failed=COUNT, skipped=COUNT, total=COUNT)),
    total_tests=COUNT,
    failed_tests=_list(_object(name=TEXT, classname=TEXT)),
    provider=TEXT,
    release_tag=_maybe(TEXT),
    triage_category=_maybe(_one_of(*Category)),
    triage_verdict=_maybe(_object(category=_one_of(*Category), confidence=_maybe(_one_of(*CONFIDENCES)), summary=TEXT)),
    blame=_maybe(_one_of(*Blame)),
)
_SELF_RUN = _object(
    **dict.fromkeys(("run_id", "workflow_name"), TEXT),
    **dict.fromkeys(("head_sha", "release_tag"), _maybe(TEXT)),
    **dict.fromkeys(("jobs", "failed_jobs"), COUNT),
    event_type=_one_of(*SELF_REPORTS),
    reported_at=TIME,
    conclusion=_one_of(*Conclusion),
    usual_jobs=_maybe(COUNT),
    possibly_partial=FLAG,
)
_TURNED_AWAY = _object(
    sender=TEXT,
    repo=_maybe(TEXT),
    answer=_one_of("refused", "ignored", "unconfirmed"),
    cause=TEXT,
    count=COUNT,
    first_at=TIME,
    last_at=TIME,
)
_EVIDENCE = _object(
    _NAMED_JOB,
    **dict.fromkeys(("execution_s", "run_queue_s", "run_end_to_end_s"), _maybe(NUMBER)),
    at=TIME,
    hit_timeout=_maybe(FLAG),
    counts_as=_one_of("passed", "failed", "timed_out", "rerun", "running", *LeftOut),
)
_GATE = _object(
    head_sha=TEXT,
    pr_numbers=_list(COUNT),
    conclusion=_maybe(_one_of("pending", *Conclusion)),
    backends=_map(_one_of(*State)),
)
_PULL = _object(
    pr_number=COUNT,
    state=_one_of("open", "closed"),
    head_sha=TEXT,
    gate=_maybe(_GATE),
    waivers=_list(_object(repo=TEXT, reason=TEXT, by=TEXT, at=TIME)),
)
_CHANGE = _object(
    **dict.fromkeys(("repo", "by", "reason"), TEXT),
    **dict.fromkeys(("from_level", "to_level"), _maybe(_EFFECTIVE)),
    **dict.fromkeys(("since", "until"), _maybe(TIME)),
    **dict.fromkeys(("evidence", "head_sha"), _maybe(TEXT)),
    at=TIME,
    kind=_one_of(*ChangeKind),
    pr_number=_maybe(COUNT),
)
_CASE = _object(
    target_level=_LEVEL,
    ground=_maybe(_one_of(*Ground)),
    opened_at=TIME,
    deadline=_maybe(TIME),
    issue=_maybe(COUNT),
    pull_request=_maybe(COUNT),
)
_LOWERED = _object(**{"repo": TEXT, "from": _EFFECTIVE, "to": _EFFECTIVE})
_WAITING = _object(waiting_prs=COUNT, waiting_until=_maybe(TIME))
_AFFECTS = _object(_WAITING, repos=_list(_LOWERED), blocked_prs=COUNT, freed_prs=COUNT)
_DOWNGRADED = _object(_OVERRIDE, ok=FLAG, applied=FLAG, affects=_AFFECTS)
_QUOTA = _object(
    **dict.fromkeys(("short", "new_checks_limited"), FLAG),
    **dict.fromkeys(("short_until", "resets_at"), _maybe(TIME)),
    **dict.fromkeys(("left", "limit"), _maybe(COUNT)),
    waiting=_list(_one_of("start_notices", "job_checks", "passing_gates", "new_gates", "everything")),
    kept_for_freed_gates=COUNT,
)
_RESTORED = _object(ok=FLAG, cleared=FLAG, level=_maybe(_EFFECTIVE), overrides=_list(_OVERRIDE))
_HEALTH = _object(
    _FILES,
    ok=FLAG,
    version=TEXT,
    swept_at=TIME,
    evaluated_at=_maybe(TIME),
    delivery_log_error=_maybe(TEXT),
    refused_permissions=_map(TEXT),
    quota=_QUOTA,
    given_up=_map(COUNT),
)
_GIVEN_UP = _object(
    **dict.fromkeys(("id", "handle", "kind", "delivery_id", "cause"), TEXT),
    repo=_maybe(TEXT),
    pr_number=_maybe(COUNT),
    given_up_at=TIME,
    attempts=COUNT,
)
_MENDING = _object(
    _WAITING,
    gates_written_first=COUNT,
    done=FLAG,
    asked_at=_maybe(TIME),
    updated_prs=COUNT,
    failing_prs=COUNT,
    waiting_for_quota=FLAG,
    error=_maybe(TEXT),
)
_REFUSAL = _object(detail=TEXT, missing_field=TEXT) | {"required": ["detail"]}
_IMPORTED = _object(**dict.fromkeys(("added", "known", "unlisted", "too_old", "in_the_future", "levels_added"), COUNT))


@cache
def description() -> Schema:
    bodies = Reasoned, OverrideBody, IncidentBody, WaiverBody, ImportBody, AcceptBody, ReplayBody
    references, named = msgspec.json.schema_components(
        (*bodies, Checkup, Explanation, Scorecard), ref_template="#/components/schemas/{name}"
    )
    reason, override, incident, waiver, rows, acceptance, replay, link, explanation, _ = references
    card = _object(named["Scorecard"], case=_maybe(_CASE), problem=_maybe(TEXT))
    cards = _object(
        mode=_one_of(*Mode), repos=_list(card), unscored=_list(TEXT), hidden=COUNT, errors=_map(TEXT), in_progress=COUNT
    )
    repos = _object(
        _FILES, repos=_list(_REPO), overrides=_list(_OVERRIDE), incidents=_list(_INCIDENT), gate=FLAG, quota=_QUOTA
    )
    api, one = "/api/v1", "/api/v1/repos/{owner}/{repo}"
    waivers = api + "/pulls/{number}/waivers/{owner}/{repo}"
    explained = _object(pr_number=COUNT, head_sha=_maybe(TEXT), repos=_list(explanation))
    turned_away = _object(callbacks=_list(_TURNED_AWAY))
    operations: list[tuple[str, str, Schema, Schema | None, int]] = [
        ("get /health", "Whether the relay can work", _HEALTH, None, 200),
        (f"get {api}/openapi.json", "This description", {"type": "object"}, None, 200),
        (f"get {api}/repos", "Every backend, with its level", repos, None, 200),
        (f"get {one}/jobs?cursor&limit", "A backend's jobs, newest first", _page(jobs=_JOB), None, 200),
        (f"get {one}/self-reports", "Its latest nightly and release runs", _object(runs=_list(_SELF_RUN)), None, 200),
        (f"get {one}/diagnosis", "Each link to a backend", _object(repo=TEXT, links=_list(link)), None, 200),
        (f"get {api}/diagnosis", "The links that all backends share", _object(links=_list(link)), None, 200),
        (f"get {api}/turned-away", "For maintainers: callbacks that left no job", turned_away, None, 200),
        (f"get {api}/pulls/{{number}}/explanation", "What happened at each backend", explained, None, 200),
        (f"post {one}/accept", "Accept the repo that now has this name", _object(_PIN, repo=TEXT), acceptance, 200),
        (f"get {api}/scorecards", "Every backend's latest scorecard", cards, None, 200),
        (f"get {one}/scorecard", "A backend's latest scorecard", card, None, 200),
        (f"get {one}/scorecard/jobs?cursor", "The jobs behind a scorecard", _page(jobs=_EVIDENCE), None, 200),
        (
            f"get {api}/history?repo&cursor",
            "Changes of level, incidents and waivers",
            _page(changes=_CHANGE),
            None,
            200,
        ),
        (f"get {api}/incidents", "Every incident", _object(incidents=_list(_INCIDENT)), None, 200),
        (f"get {api}/pulls/{{number}}", "A pull request's gate and waivers", _PULL, None, 200),
        (f"get {api}/blocked", "The gates that have not passed", _object(gates=_list(_GATE)), None, 200),
        (f"get {api}/mending", "How far the latest change of level has got", _MENDING, None, 200),
        (f"put {one}/override", "Downgrade a backend", _DOWNGRADED, override, 200),
        (f"delete {one}/override", "End a backend's downgrade", _RESTORED, reason, 200),
        (f"put {api}/override", "Downgrade every backend", _DOWNGRADED, override, 200),
        (f"delete {api}/override", "End the downgrades for all", _RESTORED, reason, 200),
        (f"post {api}/incidents", "Declare an incident", _INCIDENT, incident, 201),
        (f"post {api}/incidents/{{id}}/end", "End an incident", _INCIDENT, reason, 200),
        (f"delete {api}/incidents/{{id}}", "Withdraw an incident", _INCIDENT, reason, 200),
        (f"put {waivers}", "Waive a backend until the next push", _PULL, waiver, 200),
        (f"delete {waivers}", "Withdraw a waiver", _PULL, reason, 200),
        (f"get {api}/given-up?cursor", "For maintainers: work that was given up", _page(work=_GIVEN_UP), None, 200),
        (f"post {api}/replay", "Try it again", _object(replayed=COUNT), replay, 200),
        (f"post {api}/evaluations", "Evaluate every backend now", _object(ok=FLAG), None, 202),
        (f"post {api}/import", "Import jobs and levels", _IMPORTED, rows, 200),
    ]
    paths: dict[str, Schema] = {}
    for line, summary, answer, body, status in operations:
        method, path, *query = re.split("[ ?&]", line)
        paths.setdefault(path, {})[method] = _operation(method, path, query, summary, answer, body, status)
    maintainer = {"type": "http", "scheme": "bearer", "description": "A CI maintainer's GitHub token"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "crcr", "version": __version__, "description": "Answers may gain fields in later releases."},
        "paths": paths,
        "components": {"schemas": named, "securitySchemes": {"maintainer": maintainer}},
    }


def _operation(
    method: str, path: str, query: list[str], summary: str, answer: Schema, body: Schema | None, status: int
) -> Schema:
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": TEXT} for name in re.findall(r"{(\w+)}", path)
    ]
    parameters += ({"name": name, "in": "query", "schema": TEXT} for name in query)
    return {
        "summary": summary,
        "parameters": parameters,
        "security": [{"maintainer": []}, *([{}] if method == "get" else [])],
        **({"requestBody": _json(body)} if body else {}),
        "responses": {
            str(status): {"description": "Done", **_json(answer)},
            "default": {"description": "Refused, with the cause", **_json(_REFUSAL)},
        },
    }


def _json(schema: Schema) -> Schema:
    return {"content": {"application/json": {"schema": schema}}}
