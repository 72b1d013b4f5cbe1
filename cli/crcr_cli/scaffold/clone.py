"""What git knows of the folder that `crcr init` runs in."""

import re
import subprocess
from pathlib import Path

from crcr.core.repo_names import REPO_PATTERN

# https://host/owner/repo.git, ssh://git@host:22/owner/repo and git@host:owner/repo.git; not a local path.
_REMOTE = re.compile(rf"(?:(?:https?|ssh|git)://[^/]+/|[^/:]+:/?)({REPO_PATTERN})")


def top_of(folder: Path) -> Path | None:
    top = _git(folder, "rev-parse", "--show-toplevel")
    return Path(top) if top else None


def repo_of(folder: Path) -> str | None:
    """From `origin`, or else from the only remote."""
    remotes = _git(folder, "remote").split()
    address = _git(folder, "remote", "get-url", "--", remotes[0] if len(remotes) == 1 else "origin")
    match = _REMOTE.fullmatch(address.rstrip("/").removesuffix(".git"))
    return match[1] if match else None


def _git(folder: Path, *arguments: str) -> str:
    """Empty if git fails, or is not installed."""
    try:
        git = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, errors="surrogateescape", check=True)
    except (OSError, subprocess.CalledProcessError):
        return ""
    return git.stdout.strip()
