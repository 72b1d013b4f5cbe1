"""The REST operations that the sandbox serves. Importing this registers them."""

from crcr_cli.sandbox.routes import (
    actions,
    apps,
    checks,
    deliveries,
    git,
    issues,
    manifests,
    oauth,
    people,
    pulls,
    repos,
)

__all__ = ["actions", "apps", "checks", "deliveries", "git", "issues", "manifests", "oauth", "people", "pulls", "repos"]
