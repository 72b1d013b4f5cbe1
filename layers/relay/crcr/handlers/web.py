"""The pages, `/health` and the JSON API."""

from crcr.web import managing, reading, replaying
from crcr.web.http import HttpApp
from crcr.web.pages import admin, dashboard
from crcr.web.pages.site import Site
from crcr.wiring import Relay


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
