"""`/health` and the JSON API."""

from crcr.web import managing, reading
from crcr.web.http import HttpApp
from crcr.wiring import Relay


def create(relay: Relay) -> HttpApp:
    app = HttpApp()
    reading.add_routes(app, relay)
    managing.add_routes(app, relay)
    return app
