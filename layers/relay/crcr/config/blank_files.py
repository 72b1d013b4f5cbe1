"""A file with nothing in it is what a failed write leaves, so it does not replace one that had something."""

from crcr.config import yaml_tree
from crcr.config.model import Configuration
from crcr.config.policy import Policy
from crcr.core.errors import ConfigError


def refuse_if_blanked(name: str, content: bytes, stored: Configuration) -> None:
    """Raises ConfigError."""
    has_something, on_purpose = {
        "allowlist": (stored.allowlist and stored.allowlist.backends, "list no repos"),
        "policy": (stored.policy not in (None, Policy()), "go back to the defaults"),
        "ci_providers": (stored.pipelines and stored.pipelines.repos, "list no pipelines"),
    }[name]
    if has_something and not yaml_tree.decode(content).strip():
        raise ConfigError(f"the file is empty, as after a failed write. To {on_purpose}, leave a comment in it")
