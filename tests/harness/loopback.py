"""Gives a scenario's relay an address, so that commands can be run against either back end."""

from contextlib import contextmanager

from werkzeug import Request, Response

from crcr_cli.http_server import HttpServer


@contextmanager
def on_loopback(relay):
    def answer(request):
        reply = relay.request(request.method, request.full_path.rstrip("?"), dict(request.headers), request.get_data())
        return Response(reply.body, reply.status)

    server = HttpServer("127.0.0.1", 0)
    server.start(Request.application(answer), threads=1, idle_seconds=10**9)
    try:
        yield server.url
    finally:
        server.stop(grace=1)
