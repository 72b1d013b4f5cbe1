"""Lambda entry point."""

from crcr.app.web import create
from crcr.app.wiring import Relay

handler = create(Relay.on_aws())
