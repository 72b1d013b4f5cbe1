"""Branches, and commits made through the contents API."""

import base64

from crcr_sandbox import shapes
from crcr_sandbox.exchange import Answer, Exchange, refusal, route
from crcr_sandbox.world import Repo


@route("GET", "/repos/<owner>/<name>/git/ref/heads/<path:branch>")
def get_ref(call: Exchange, owner: str, name: str, branch: str) -> Answer:
    repo = call.repo(owner, name, "contents", "read")
    if (sha := repo.tip(branch)) is None:
        raise refusal(404, "Not Found")
    return Answer(200, shapes.ref(call.world, repo, branch, sha))


@route("POST", "/repos/<owner>/<name>/git/refs")
def create_ref(call: Exchange, owner: str, name: str) -> Answer:
    repo, branch = call.repo(owner, name, "contents", "write"), call.body["ref"].removeprefix("refs/heads/")
    if repo.tip(branch):
        raise refusal(422, "Reference already exists")
    return Answer(201, _point(call, repo, branch))


@route("PATCH", "/repos/<owner>/<name>/git/refs/heads/<path:branch>")
def update_ref(call: Exchange, owner: str, name: str, branch: str) -> Answer:
    repo = call.repo(owner, name, "contents", "write")
    if not repo.tip(branch) or not call.body.get("force"):
        raise refusal(422, "Reference does not exist, or the update is not a fast forward")
    return Answer(200, _point(call, repo, branch))


@route("DELETE", "/repos/<owner>/<name>/git/refs/heads/<path:branch>")
def delete_ref(call: Exchange, owner: str, name: str, branch: str) -> Answer:
    repo = call.repo(owner, name, "contents", "write")
    if not repo.tip(branch):
        raise refusal(422, "Reference does not exist")
    repo.point(branch, None)
    return Answer(204)


@route("PUT", "/repos/<owner>/<name>/contents/<path:path>")
def put_content(call: Exchange, owner: str, name: str, path: str) -> Answer:
    repo, branch = call.repo(owner, name, "contents", "write"), call.body.get("branch", "main")
    if (branch, path) not in repo.files:
        raise refusal(404, "Not Found")
    if call.body.get("sha") != shapes.file(call.world, repo, path, repo.files[branch, path])["sha"]:
        raise refusal(409, f"{path} does not match {call.body.get('sha')}")
    repo.files[branch, path] = base64.b64decode(call.body["content"])
    repo.point(branch, sha := repo.tip(branch))
    return Answer(200, {"content": None, "commit": {"sha": sha}})


def _point(call: Exchange, repo: Repo, branch: str) -> shapes.Json:
    if not repo.tip(call.body["sha"]):
        raise refusal(422, "Object does not exist")
    repo.point(branch, call.body["sha"])
    return shapes.ref(call.world, repo, branch, call.body["sha"])
