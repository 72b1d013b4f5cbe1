"""An HTTP request to a WSGI application, without a socket."""

import io
from urllib.parse import unquote, urlsplit

from crcr_sandbox.wire import Reply


def ask(application, method, url, headers, body):
    parts = urlsplit(url)
    environ = {f"HTTP_{name.upper().replace('-', '_')}": value for name, value in headers.items()} | {
        "REQUEST_METHOD": method,
        "PATH_INFO": unquote(parts.path, "latin-1"),
        "QUERY_STRING": parts.query,
        "CONTENT_TYPE": headers.get("Content-Type", ""),
        "CONTENT_LENGTH": str(len(body)),
        "wsgi.input": io.BytesIO(body),
        "wsgi.url_scheme": "http",
    }
    started = []
    content = b"".join(application(environ, lambda *answer: started.extend(answer)))
    return Reply(int(started[0][:3]), content, dict(started[1]))
