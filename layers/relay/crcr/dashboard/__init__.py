"""The dashboard and the admin page, rendered on the server."""
