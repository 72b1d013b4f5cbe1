"""Lambda entry point."""

from crcr.handlers.callback import create
from crcr.wiring import Relay

handler = create(Relay.on_aws())
