"""Stands in for API Gateway and the event sources: it gives the Lambda handlers the events that they get on AWS."""

import base64
from collections.abc import Callable, Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

from aws_lambda_powertools.utilities.typing import LambdaContext
from werkzeug import Request, Response

from crcr.api.http import error_response
from crcr.app import callback, sweep, web, webhook, workers
from crcr.app.wiring import Relay
from crcr.core.errors import TooLarge
from crcr.core.json_body import check_size
from crcr.tasks.queues import Message, QueueName


class Gateway:
    """A WSGI application."""

    def __init__(self, relay: Relay) -> None:
        self._routes = {"/github/webhook": webhook.create(relay), "/github/callback": callback.create(relay)}
        self._web = web.create(relay)
        self._evaluate = workers.create_evaluate(relay)
        self._workers: dict[QueueName, Callable[[dict[str, Any], LambdaContext], Any]] = {
            QueueName.EVALUATE: self._evaluate,
            QueueName.DISPATCH: workers.create_dispatch(relay),
            QueueName.REPORT: workers.create_report(relay),
        }
        self._sweep = sweep.create(relay)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        request = Request(environ)
        try:
            # Refused here too, to keep the body out of memory.
            check_size(request.content_length or 0)
        except TooLarge as error:
            refusal = error_response(error)
            response = Response(refusal.body, refusal.status_code, content_type=refusal.content_type)
        else:
            handler = self._routes.get(request.path.removesuffix("/"), self._web)
            response = wsgi_response(handler(http_event(request), LambdaContext()))
        return response(environ, start_response)

    def deliver(self, queue: QueueName, message: Message) -> bool:
        """False if the handler failed, which it has logged. The record stays due, so the sweeper sends it again."""
        event = {"Records": [{"messageId": "1", "body": message.body, "eventSource": "aws:sqs"}]}
        return not self._workers[queue](event, LambdaContext())["batchItemFailures"]

    def evaluate(self) -> None:
        self._evaluate({}, LambdaContext())

    def sweep(self) -> None:
        self._sweep({}, LambdaContext())


def http_event(request: Request) -> dict[str, Any]:
    """In the HTTP API's payload format 2.0."""
    return {
        "version": "2.0",
        "routeKey": "$default",
        "rawPath": request.path,
        "rawQueryString": request.query_string.decode("latin-1"),
        "queryStringParameters": {name: ",".join(values) for name, values in request.args.lists()},
        "headers": {name.lower(): value for name, value in request.headers if name != "Cookie"},
        "cookies": [cookie.strip() for cookie in request.headers.get("Cookie", "").split(";") if cookie],
        "requestContext": {"stage": "$default", "http": {"method": request.method, "path": request.path}},
        "body": base64.b64encode(request.get_data()).decode(),
        "isBase64Encoded": True,
    }


def wsgi_response(answer: dict[str, Any]) -> Response:
    body = answer.get("body") or ""
    body = base64.b64decode(body) if answer.get("isBase64Encoded") else body
    cookies = [("Set-Cookie", cookie) for cookie in answer.get("cookies") or []]
    return Response(body, answer["statusCode"], [*answer.get("headers", {}).items(), *cookies])
