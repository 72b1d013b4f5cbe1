"""The way from the relay to the sandbox, behind the faults."""

from functools import partial
from urllib.parse import parse_qsl, unquote, urlsplit

import jwt
import msgspec
import requests

from crcr_sandbox.exchange import Exchange
from crcr_sandbox.wire import Reply
from tests.simulation.faults import Fault, Moment

# The relay looks for a lost write once more after a minute.
LATEST_EFFECT = 30


class Network:
    def __init__(self, sandbox, outside, agenda, chance):
        self._sandbox = sandbox
        self._outside, self._agenda, self._chance = outside, agenda, chance
        # Each is called with the path, the body, the answer and the invocation, once GitHub has taken a write.
        self.watchers = []

    def send(self, request):
        """In place of the transport of `requests`."""
        assert request.url.startswith(self._sandbox.url), f"the relay called {request.url}"
        path = urlsplit(request.url).path
        moment = Moment.CHECK_WRITE if "/check-runs" in path else Moment.GITHUB_WRITE
        moment = Moment.GITHUB_READ if request.method == "GET" else moment
        reply = self._outside.call(moment, f"{request.method} {path}", partial(self._answer, request, path))
        if reply.status in (301, 307):
            request.url = reply.headers["Location"]
            return self.send(request)
        response = requests.Response()
        response.status_code, response._content, response.request = reply.status, reply.body, request
        response.headers.update(reply.headers)
        return response

    def fetch_keys(self, url):
        """In place of the transport of PyJWT."""

        def work(fault):
            if fault not in (None, Fault.CRASH_AFTER):
                raise jwt.PyJWKClientConnectionError("the issuer did not answer")
            issuers = self._sandbox.issuer, self._sandbox.buildkite
            return next(issuer for issuer in issuers if url.startswith(issuer.url)).key_set()

        return self._outside.call(Moment.GITHUB_READ, "GET the issuer's keys", work)

    def _answer(self, request, path, fault):
        perform = partial(self._perform, request, path, self._outside.invocation)
        match fault:
            case Fault.GITHUB_FAILS:
                return Reply(502, b'{"message": "Server Error"}', {})
            case Fault.RATE_LIMITED:
                wait = {"retry-after": str(self._chance.choice([1, 10, 90]))}
                return Reply(403, b'{"message": "You have exceeded a secondary rate limit"}', wait)
            case Fault.UNANSWERED:
                perform()
                raise requests.ReadTimeout
            case Fault.LATE:
                self._agenda.after(self._chance.uniform(0, LATEST_EFFECT), perform)
                raise requests.ReadTimeout
        return perform()

    def _perform(self, request, path, invocation):
        """Past the sandbox's WSGI layer, which would take a tenth of a run."""
        query = dict(parse_qsl(urlsplit(request.url).query))
        headers = {name.lower(): value for name, value in request.headers.items()}
        body = msgspec.json.decode(request.body) if request.body else None
        call = Exchange(self._sandbox.world, self._agenda.now, request.method, unquote(path), query, headers, body)
        answer = self._sandbox.api.perform(call)
        if request.method != "GET" and answer.status < 300:
            for watcher in self.watchers:
                watcher(path, body, answer.body, invocation)
        return Reply(answer.status, b"" if answer.body is None else msgspec.json.encode(answer.body), answer.headers)
