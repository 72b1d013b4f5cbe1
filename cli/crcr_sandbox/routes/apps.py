"""App authentication."""

import secrets

from crcr_sandbox import shapes
from crcr_sandbox.exchange import Answer, Exchange, refusal, route
from crcr_sandbox.world import APP_ID, Token


@route("GET", "/repos/<owner>/<name>/installation")
def get_installation(call: Exchange, owner: str, name: str) -> Answer:
    call.as_app()
    repo = call.world.repos.get(f"{owner}/{name}".lower())
    if repo is None or repo.installation is None:
        raise refusal(404, "Not Found")
    return Answer(200, shapes.installation(call.world, repo.installation))


@route("POST", "/app/installations/<int:number>/access_tokens")
def mint_token(call: Exchange, number: int) -> Answer:
    call.as_app()
    world, asked = call.world, call.body or {}
    installation = world.installations.get(number)
    if installation is None:
        raise refusal(404, "Not Found")
    if installation.suspended:
        raise refusal(403, "This installation has been suspended")
    named = [world.repos.get(f"{installation.owner}/{name}".lower()) for name in asked.get("repositories", [])]
    named += [world.by_id.get(number) for number in asked.get("repository_ids", [])]
    repos = [repo for repo in named if repo and repo.installation is installation]
    if len(repos) < len(named):
        raise refusal(422, "A repository does not exist or is not accessible to the parent installation.")
    permissions = asked.get("permissions", installation.permissions)
    if any(installation.permissions.get(name) not in (access, "write") for name, access in permissions.items()):
        raise refusal(422, "The permissions requested are not granted to this installation.")
    value = f"ghs_{APP_ID}_{secrets.token_urlsafe(30)}.{secrets.token_urlsafe(30)}"
    token = Token(installation, [repo.id for repo in repos] or None, dict(permissions), world.clock() + 3600)
    world.tokens[value] = token
    minted = {"token": value, "expires_at": shapes.timestamp(token.expires_at), "permissions": permissions}
    return Answer(201, minted | ({"repositories": [shapes.repository(world, repo) for repo in repos]} if repos else {}))
