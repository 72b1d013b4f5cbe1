"""Sending events to backends."""
