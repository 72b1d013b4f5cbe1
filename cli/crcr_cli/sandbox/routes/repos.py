"""Dispatches and files."""

import json

from crcr_cli.sandbox import shapes
from crcr_cli.sandbox.exchange import Answer, Exchange, refusal, route


@route("POST", "/repos/<owner>/<name>/dispatches")
def create_dispatch(call: Exchange, owner: str, name: str) -> Answer:
    repo = call.repo(owner, name, "contents", "write")
    payload = call.body.get("client_payload", {})
    size = len(json.dumps(payload, ensure_ascii=False, separators=(",", ":")).encode(errors="replace"))
    if not 0 < len(call.body.get("event_type", "")) <= 100:
        raise refusal(422, "event_type must have 1 to 100 characters.")
    if len(payload) > 10:
        raise refusal(422, f"No more than 10 properties are allowed; {len(payload)} were supplied.")
    if size > call.world.max_client_payload:
        raise refusal(422, "client_payload is too large.")
    repo.dispatches.append(call.body)
    return Answer(204)


@route("GET", "/repos/<owner>/<name>/contents/<path:path>")
def get_content(call: Exchange, owner: str, name: str, path: str) -> Answer:
    repo = call.repo(owner, name, "contents", "read")
    content = repo.files.get((call.query.get("ref", "main").removeprefix("refs/heads/"), path))
    if content is None:
        raise refusal(404, "Not Found")
    file = shapes.file(call.world, repo, path, content)
    headers = {"ETag": f'W/"{file["sha"]}"'}
    unchanged = call.headers.get("if-none-match") == headers["ETag"]
    return Answer(304, None, headers) if unchanged else Answer(200, file, headers)


@route("GET", "/repos/<owner>/<name>/commits")
def list_commits(call: Exchange, owner: str, name: str) -> Answer:
    repo = call.repo(owner, name, "contents", "read")
    edit = repo.edits.get(call.query.get("path", ""))
    return Answer(200, [shapes.edit(call.world, repo, edit)] if edit else [])
