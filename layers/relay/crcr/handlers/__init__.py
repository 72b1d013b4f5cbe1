"""The edges: Lambda events in, Lambda responses out."""
