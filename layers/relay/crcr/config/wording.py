"""What people are told of a configuration file that could not be loaded."""

from collections.abc import Mapping
from typing import Any


def never_loaded(problem: str) -> str:
    return f"it has never loaded: {problem}"


def load_failure(name: str, state: Mapping[str, Any]) -> str:
    """`state` is the file's entry in `/health`."""
    if state["loaded_at"] is None:
        return f"Nothing in the {name} file is in force, since {state['error']}"
    return f"The last good {name} is in force, since the file could not be loaded: {state['error']}"


def fix(state: Mapping[str, Any]) -> str:
    in_force = "nothing in it" if state["loaded_at"] is None else "its last good copy"
    return f"Fix the file, or the relay's access to it. Until then {in_force} is in force"
