"""Reads `policy.yml`, and describes it for editors."""

from typing import Any

from crcr.config import yaml_tree
from crcr.config.policy import Policy
from crcr.config.typed_yaml import read_struct, schema_of


def read_policy(data: bytes) -> Policy:
    """Raises ConfigError, with the line and the cause."""
    root = yaml_tree.compose(yaml_tree.decode(data))
    return Policy() if root is None else read_struct(root, Policy)


def policy_schema() -> dict[str, Any]:
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": "crcr policy.yml", **schema_of(Policy)}
