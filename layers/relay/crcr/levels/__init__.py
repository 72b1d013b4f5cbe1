"""Effective levels: temporary downgrades and incidents."""
