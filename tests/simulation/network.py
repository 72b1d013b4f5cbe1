"""The way from the relay to the sandbox, behind the faults."""

import json
from functools import partial
from urllib.parse import urlsplit

import jwt
import requests

from crcr_cli.sandbox.wire import Reply
from tests.simulation import wsgi
from tests.simulation.faults import Fault, Moment

# The relay looks for a lost write once more after a minute.
LATEST_EFFECT = 30


class Network:
    def __init__(self, sandbox, outside, agenda, chance):
        self._sandbox = sandbox
        self._outside, self._agenda, self._chance = outside, agenda, chance
        # Each is called with the path, the body and the invocation, once GitHub has taken a write.
        self.watchers = []

    def send(self, request):
        """In place of the transport of `requests`."""
        assert request.url.startswith(self._sandbox.url), f"the relay called {request.url}"
        path = urlsplit(request.url).path
        moment = Moment.CHECK_WRITE if "/check-runs" in path else Moment.GITHUB_WRITE
        moment = Moment.GITHUB_READ if request.method == "GET" else moment
        reply = self._outside.call(moment, f"{request.method} {path}", partial(self._answer, request, path))
        response = requests.Response()
        response.status_code, response._content, response.request = reply.status, reply.body, request
        response.headers.update(reply.headers)
        return response

    def fetch_keys(self):
        """In place of the transport of PyJWT."""

        def work(fault):
            if fault not in (None, Fault.CRASH_AFTER):
                raise jwt.PyJWKClientConnectionError("the issuer did not answer")
            return self._sandbox.issuer.key_set()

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
        reply = wsgi.ask(self._sandbox.api, request.method, request.url, request.headers, request.body or b"")
        if request.method != "GET" and reply.status < 300:
            body = json.loads(request.body or "{}")
            for watcher in self.watchers:
                watcher(path, body, reply, invocation)
        return reply
