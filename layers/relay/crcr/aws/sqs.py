"""The queue seam on SQS."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from botocore.exceptions import BotoCoreError, ClientError

from crcr.core.errors import Unavailable
from crcr.tasks.queues import Message

if TYPE_CHECKING:
    from mypy_boto3_sqs import SQSClient

BATCH = 10
MAX_GROUP_ID = 128


class SqsQueue:
    def __init__(self, client: "SQSClient", url: str) -> None:
        self._client = client
        self._url = url

    def send(self, messages: Sequence[Message]) -> None:
        refusals = []
        for start in range(0, len(messages), BATCH):
            refusals += self._send_batch(messages[start : start + BATCH])
        if refusals:
            raise Unavailable(f"the queue refused {len(refusals)} of {len(messages)} messages ({refusals[0]})")

    def _send_batch(self, messages: Sequence[Message]) -> list[str]:
        try:
            answer = self._client.send_message_batch(
                QueueUrl=self._url,
                Entries=[
                    {
                        "Id": str(number),
                        "MessageBody": message.body,
                        "DelaySeconds": message.delay,
                        # On a standard queue this turns fair queuing on.
                        "MessageGroupId": message.group[:MAX_GROUP_ID],
                    }
                    for number, message in enumerate(messages)
                ],
            )
        except (BotoCoreError, ClientError) as error:
            raise Unavailable(f"the queue is unavailable: {error}") from error
        return [failure["Code"] for failure in answer.get("Failed", [])]
