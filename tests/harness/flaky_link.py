"""A loopback link to the sandbox, whose open connections can die without a word, as behind a NAT."""

import select
import socket
import socketserver
import threading
from urllib.parse import urlsplit


class FlakyLink(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.generation = 0
        self.dropped = []  # the first line of each request that met a dead connection
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def settings(self, sandbox):
        self.target = "127.0.0.1", urlsplit(sandbox.url).port
        return {"GITHUB_API_URL": self.url}

    def drop_connections(self):
        self.generation += 1

    def server_close(self):
        self.shutdown()
        super().server_close()


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        generation = self.server.generation
        with socket.create_connection(self.server.target) as sandbox:
            other = {self.request: sandbox, sandbox: self.request}
            while data := (source := select.select(other, [], [])[0][0]).recv(65_536):
                if generation != self.server.generation:
                    self.server.dropped.append(data.partition(b"\r\n")[0].decode())
                    return
                other[source].sendall(data)
