"""Lambda entry point."""

from crcr.app.callback import create
from crcr.app.wiring import Relay

handler = create(Relay.on_aws())
