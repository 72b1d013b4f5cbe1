"""Pull requests and their comments."""

from crcr_cli.sandbox import shapes
from crcr_cli.sandbox.exchange import Answer, Exchange, refusal, route
from crcr_cli.sandbox.world import Comment, Pull, Repo


@route("GET", "/repos/<owner>/<name>/pulls")
def list_pulls(call: Exchange, owner: str, name: str) -> Answer:
    repo = call.repo(owner, name, "pull_requests", "read")
    pulls = [pull for pull in reversed(repo.pulls.values()) if call.query.get("state", "open") in (pull.state, "all")]
    return Answer(200, [shapes.pull_request(call.world, repo, pull) for pull in call.page(pulls)])


@route("GET", "/repos/<owner>/<name>/pulls/<int:number>")
def get_pull(call: Exchange, owner: str, name: str, number: int) -> Answer:
    repo = call.repo(owner, name, "pull_requests", "read")
    return Answer(200, shapes.pull_request(call.world, repo, _pull(repo, number)))


@route("GET", "/repos/<owner>/<name>/issues/<int:number>/comments")
def list_comments(call: Exchange, owner: str, name: str, number: int) -> Answer:
    repo = call.repo(owner, name, "pull_requests", "read")
    return Answer(200, [shapes.comment(call.world, repo, each) for each in call.page(_pull(repo, number).comments)])


@route("POST", "/repos/<owner>/<name>/issues/<int:number>/comments")
def create_comment(call: Exchange, owner: str, name: str, number: int) -> Answer:
    repo = call.repo(owner, name, "pull_requests", "write")
    if not 0 < len(call.body.get("body", "")) <= 65_536:
        raise refusal(422, "body must have 1 to 65536 characters")
    comment = Comment(call.world.next_id(), "crcr[bot]", call.body["body"])
    _pull(repo, number).comments.append(comment)
    return Answer(201, shapes.comment(call.world, repo, comment))


def _pull(repo: Repo, number: int) -> Pull:
    if number not in repo.pulls:
        raise refusal(404, "Not Found")
    return repo.pulls[number]
