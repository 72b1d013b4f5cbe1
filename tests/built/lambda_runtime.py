"""A built function under the real Lambda runtime client, against a loopback Runtime API."""

import json
import queue
import subprocess
import time
import uuid
from contextlib import contextmanager

from werkzeug import Request, Response

from crcr_cli.http_server import HttpServer
from tests.harness.processes import PATIENCE, started
from tests.harness.template import ROOT, resources

BUILD = ROOT / ".aws-sam/build"
RUNTIME_CLIENT = "awslambdaric==4.2.3"


def install_runtime(folder):
    """Returns the functions' Python, and the folder, which holds the runtime client alone."""
    (name,) = {function["Runtime"] for function in resources("AWS::Lambda::Function").values()}
    python = subprocess.check_output([name, "-c", "import sys; print(sys.executable)"], text=True).strip()
    install = ["uv", "pip", "install", "-q", "--compile-bytecode", "--python", python, "--target", folder]
    subprocess.run([*install, RUNTIME_CLIENT], check=True)
    return python, folder


class RuntimeApi:
    def __init__(self):
        self.events = queue.Queue()
        self.outcomes = queue.Queue()

    def __call__(self, environ, start_response):
        request = Request(environ)
        if request.path.endswith("/next"):
            headers = {
                "Lambda-Runtime-Aws-Request-Id": str(uuid.uuid4()),
                "Lambda-Runtime-Deadline-Ms": str(int((time.time() + PATIENCE) * 1000)),
                "Lambda-Runtime-Invoked-Function-Arn": "arn:aws:lambda:us-east-1:123456789012:function:crcr",
            }
            response = Response(json.dumps(self.events.get()), 200, headers, mimetype="application/json")
        else:
            self.outcomes.put((request.path.rpartition("/")[2], request.get_data()))
            response = Response(status=202)
        return response(environ, start_response)

    def invoke(self, event):
        self.events.put(event)
        kind, body = self.outcomes.get(timeout=PATIENCE)
        assert kind == "response", body
        return json.loads(body)


@contextmanager
def built_function(code, variables, python, runtime_client, log):
    """Yields a function that invokes it. `-S` keeps every installed package off the path."""
    api, server = RuntimeApi(), HttpServer("127.0.0.1", 0)
    server.start(api, threads=2)
    path = [code, BUILD / "RelayLayer/python", runtime_client]
    variables = variables | {
        "AWS_LAMBDA_RUNTIME_API": server.url.removeprefix("http://"),
        "PYTHONPATH": ":".join(map(str, path)),
    }
    (handler,) = {function["Handler"] for function in resources("AWS::Lambda::Function").values()}
    try:
        with started([python, "-S", "-P", "-m", "awslambdaric", handler], log, variables):
            yield api.invoke
    finally:
        api.events.put(None)
        server.stop(grace=1)
