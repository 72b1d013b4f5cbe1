"""Signing in. Whoever is in the browser agrees at once."""

import base64
import hashlib
import secrets
from urllib.parse import urlencode

from crcr_sandbox.exchange import Answer, Exchange, refusal, route
from crcr_sandbox.world import CLIENT_ID


@route("GET", "/login/oauth/authorize")
def authorize(call: Exchange) -> Answer:
    world, query = call.world, call.query
    if query.get("client_id") != CLIENT_ID or query.get("redirect_uri") not in world.callback_urls:
        raise refusal(400, "The redirect_uri is not associated with this application")
    outcome = {"error": "access_denied"}
    if world.in_the_browser:
        outcome = {"code": secrets.token_hex(10)}
        world.codes[outcome["code"]] = query | {"login": world.in_the_browser}
    return Answer(302, None, {"Location": f"{query['redirect_uri']}?{urlencode(outcome | {'state': query['state']})}"})


@route("POST", "/login/oauth/access_token")
def exchange_code(call: Exchange) -> Answer:
    """As on GitHub, a failure is a 200."""
    world, body = call.world, call.body
    if (body.get("client_id"), body.get("client_secret")) != (CLIENT_ID, world.client_secret):
        return Answer(200, {"error": "incorrect_client_credentials"})
    asked = world.codes.pop(body.get("code"), {})
    proof = base64.urlsafe_b64encode(hashlib.sha256(body.get("code_verifier", "").encode()).digest()).rstrip(b"=")
    if (asked.get("code_challenge"), asked.get("code_challenge_method")) != (proof.decode(), "S256"):
        return Answer(200, {"error": "bad_verification_code"})
    token = f"ghu_{secrets.token_urlsafe(27)}"
    world.user_tokens[token] = asked["login"]
    return Answer(200, {"access_token": token, "token_type": "bearer", "expires_in": 28_800})
