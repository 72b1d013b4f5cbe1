"""Lambda entry point."""

from crcr.handlers.web import create
from crcr.wiring import Relay

handler = create(Relay.on_aws())
