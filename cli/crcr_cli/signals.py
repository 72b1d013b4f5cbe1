"""Waiting for the order to stop."""

import signal
import threading


def stop_requested() -> threading.Event:
    """An event that SIGTERM or Ctrl-C sets from now on."""
    event = threading.Event()
    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, lambda *_: event.set())
    return event
