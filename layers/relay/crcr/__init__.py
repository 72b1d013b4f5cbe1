"""A cross-repository CI relay."""

__version__ = "0.1.0"
