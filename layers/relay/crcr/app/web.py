"""The pages, `/health` and the JSON API."""

from crcr.api import managing, reading, replaying
from crcr.api.http import HttpApp
from crcr.app.wiring import Relay
from crcr.dashboard import admin
from crcr.dashboard import pages as dashboard
from crcr.dashboard.site import Site


def create(relay: Relay) -> HttpApp:
    app = HttpApp()
    reading.add_routes(app, relay)
    managing.add_routes(app, relay)
    replaying.add_routes(app, relay)
    site = Site(app, relay)
    dashboard.add_routes(site)
    admin.add_sign_in(site)
    admin.add_routes(site)
    return app
