"""Every built function in a process of its own, with moto's server for AWS."""

from functools import cache

import boto3
from moto.server import DomainDispatcherApplication, create_backend_app

from crcr_cli.http_server import HttpServer
from tests.built.lambda_runtime import BUILD, built_function
from tests.harness.driver import StackDriver
from tests.harness.processes import eventually
from tests.harness.provision import provision
from tests.harness.template import resources


class BuiltStack(StackDriver):
    def __init__(self, settings, runtime, folder, cleanup):
        self.runtime, self.folder = runtime, folder
        self._moto = HttpServer("127.0.0.1", 0)
        # On one thread, since moto's conditional writes are not atomic.
        self._moto.start(DomainDispatcherApplication(create_backend_app), threads=1)
        cleanup.callback(self._moto.stop, grace=1)
        client = cache(lambda service: boto3.client(service, endpoint_url=self._moto.url))
        super().__init__(provision(client, settings), client)
        self.invoked = set()
        self._functions = {
            name: cleanup.enter_context(built_function(BUILD / name, self.variables(name), *runtime, folder / name))
            for name in resources("AWS::Lambda::Function")
        }

    def variables(self, function):
        return self.stack.environment(function) | {"AWS_ENDPOINT_URL": self._moto.url}

    def invoke(self, function, event):
        self.invoked.add(function)
        return self._functions[function](event)

    def work_until(self, condition):
        eventually(lambda: not self.work() and condition())
