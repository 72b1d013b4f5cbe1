"""The REST operations that the sandbox serves. Importing this registers them."""

from crcr_sandbox.routes import (
    actions,
    annotations,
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

__all__ = [
    "actions",
    "annotations",
    "apps",
    "checks",
    "deliveries",
    "git",
    "issues",
    "manifests",
    "oauth",
    "people",
    "pulls",
    "repos",
]
