"""Does what API Gateway, the schedule and the event source mappings do, as template.yaml wires them."""

from werkzeug import Request

from crcr_cli.embedded.gateway import http_event, wsgi_response
from crcr_sandbox.wire import Reply
from tests.harness import template
from tests.harness.template import resources


class StackDriver:
    """A subclass says how to `invoke` a function."""

    def __init__(self, stack, client):
        self.stack = stack
        self.failed_messages = 0
        self.grants = {function: stack.grants(function) for function in resources("AWS::Lambda::Function")}
        self.sources = {
            mapping["FunctionName"]["Ref"]: (stack.resolve(mapping["EventSourceArn"]).split(":")[-1], mapping)
            for mapping in resources("AWS::Lambda::EventSourceMapping").values()
        }
        self._sqs = client("sqs")

    def request(self, method, path, headers, body):
        request = Request.from_values(path, method=method, headers=dict(headers), data=body)
        function = template.function_for(method, request.path)
        if function is None:
            return Reply(404, b'{"message":"Not Found"}', {})
        response = wsgi_response(self.invoke(function, _as_text_if_possible(http_event(request), body)))
        return Reply(response.status_code, response.data, response.headers)

    def sweep(self):
        self._on_schedule("rate(1 minute)")

    def evaluate(self):
        self._on_schedule("rate(1 hour)")

    def _on_schedule(self, expression):
        (rule,) = (each for each in resources("AWS::Events::Rule").values() if each["ScheduleExpression"] == expression)
        self.invoke(rule["Targets"][0]["Arn"]["Fn::GetAtt"][0], {"source": "aws.events"})

    def work(self):
        """Gives each worker function one batch. False if there was none."""
        return sum(self._poll(function, *source) for function, source in self.sources.items()) > 0

    def _poll(self, function, queue, mapping):
        arn, url = self.stack.values[f"{queue}.Arn"], self.stack.values[queue]
        for action in "ReceiveMessage", "DeleteMessage", "GetQueueAttributes":
            assert (f"sqs:{action}", arn) in self.grants[function]
        messages = self._sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=mapping["BatchSize"]).get("Messages")
        if not messages:
            return 0
        records = [
            {"messageId": each["MessageId"], "body": each["Body"], "eventSource": "aws:sqs"} for each in messages
        ]
        answer = self.invoke(function, {"Records": records})
        failed = set()
        if "ReportBatchItemFailures" in mapping.get("FunctionResponseTypes", []):
            failed = {failure["itemIdentifier"] for failure in answer["batchItemFailures"]}
        self.failed_messages += len(failed)
        done = [
            {"Id": each["MessageId"], "ReceiptHandle": each["ReceiptHandle"]}
            for each in messages
            if each["MessageId"] not in failed
        ]
        if done:
            self._sqs.delete_message_batch(QueueUrl=url, Entries=done)
        return len(messages)


def _as_text_if_possible(event, body):
    """API Gateway passes JSON as text, and leaves empty fields out."""
    if event["headers"].get("content-type") == "application/json" and body.decode(errors="ignore").encode() == body:
        event |= {"body": body.decode(), "isBase64Encoded": False}
    if not body:
        del event["body"]
    if not event["queryStringParameters"]:
        del event["queryStringParameters"]
    return event
