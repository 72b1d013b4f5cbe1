import time

from crcr.tasks.queues import MAX_DELAY, Message, QueueName
from crcr_cli.embedded.queues import MemoryQueue
from tests.harness.aws import admin
from tests.harness.story import running_relay


def test_more_messages_than_a_batch_all_arrive(side):
    platform, receive = side
    bodies = [f"message {number}" for number in range(25)]
    platform.queue(QueueName.DISPATCH).send([Message(body, "g" * 140) for body in bodies])

    assert sorted(receive()) == sorted(bodies)


def test_a_delayed_message_waits(side, traveller):
    platform, receive = side
    platform.queue(QueueName.DISPATCH).send([Message("later", "group", MAX_DELAY)])
    traveller.shift(MAX_DELAY - 1)
    assert receive() == []

    traveller.shift(2)
    assert receive() == ["later"]


def test_a_busy_group_cannot_hold_every_embedded_worker():
    queue = MemoryQueue(time.time, most_per_group=2)
    queue.send([*(Message(f"slow {number}", "slow") for number in range(9)), Message("quick", "quick")])

    assert [message.body for message in iter(queue.take, None)] == ["slow 0", "quick", "slow 1"]


def test_a_bad_message_fails_alone_and_ends_in_the_dead_letter_queue(tmp_path):
    with running_relay("aws", tmp_path) as relay:
        relay.errors_expected = True
        queues = relay.back_end.stack.values
        npu = relay.backend("acme/npu")
        with relay.workers_held():
            admin("sqs").send_message(QueueUrl=queues["DispatchQueue"], MessageBody="not a nudge")
            relay.open_pr()
        assert (len(npu.received), relay.back_end.failed_messages) == (1, 1)

        for _ in range(5):
            relay.clock.jump(minutes=7)
            relay.drain()
        dead = admin("sqs").receive_message(QueueUrl=queues["DispatchDeadLetters"], MaxNumberOfMessages=10)
        assert [message["Body"] for message in dead["Messages"]] == ["not a nudge"]


def test_a_slow_repo_holds_up_no_other_in_its_batch(tmp_path):
    with running_relay("aws", tmp_path) as relay:
        slow, *others = relay.backends([f"org{number}/backend" for number in range(4)])
        served_meanwhile = []

        def stall(_):
            deadline = time.monotonic() + 8
            while not all(each.received for each in others) and time.monotonic() < deadline:
                time.sleep(0.01)
            served_meanwhile.extend(len(each.received) for each in others)

        relay.github.intercept(f"POST /repos/{slow.name}/dispatches", stall)
        relay.open_pr()

        assert (served_meanwhile, len(slow.received)) == ([1, 1, 1], 1)
