"""Waitress on a thread of its own, with a stop that lets requests finish."""

import logging
import socket
import threading
import time
from typing import Any
from wsgiref.types import WSGIApplication

from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.server import TcpWSGIServer, create_server

# GitHub's cap on a webhook. The relay's own, lower limit answers in JSON, which needs the request to reach it.
MAX_BODY_BYTES = 25 * 1024 * 1024


class HttpServer:
    """Takes its port at once, so that connections queue until `start`."""

    def __init__(self, host: str, port: int) -> None:
        self._socket = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=1024
        )
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self._socket.getsockname()[1]}"
        self._channels: dict[int, Any] = {}
        self._stop_by: float | None = None
        self._thread = threading.Thread(target=self._loop, name="http", daemon=True)

    def start(self, application: WSGIApplication, threads: int, idle_seconds: int = 120) -> None:
        # It warns of each request that waits for a thread.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        server = create_server(
            application,
            self._channels,
            sockets=[self._socket],
            threads=threads,
            connection_limit=500,
            channel_timeout=idle_seconds,
            max_request_body_size=MAX_BODY_BYTES,
            ident="crcr",
        )
        assert isinstance(server, TcpWSGIServer)
        self._server = server
        self._thread.start()

    def stop(self, grace: float) -> None:
        if not self._thread.is_alive():
            self._socket.close()
            return
        self._server.accepting = False
        self._stop_by = time.monotonic() + grace
        self._server.pull_trigger()
        self._thread.join()
        self._server.task_dispatcher.set_thread_count(0)
        wasyncore.close_all(self._channels)

    def _loop(self) -> None:
        while self._stop_by is None or (self._is_answering() and time.monotonic() < self._stop_by):
            wasyncore.loop(1 if self._stop_by is None else 0.05, use_poll=True, map=self._channels, count=1)

    def _is_answering(self) -> bool:
        clients = [channel for channel in self._channels.values() if isinstance(channel, HTTPChannel)]
        return any(client.request or client.requests or client.total_outbufs_len for client in clients)
