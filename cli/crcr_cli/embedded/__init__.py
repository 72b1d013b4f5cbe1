"""The relay in one process, on SQLite."""
