"""Lambda entry point."""

from crcr.app.webhook import create
from crcr.app.wiring import Relay

handler = create(Relay.on_aws())
