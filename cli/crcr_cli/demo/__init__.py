"""The whole flow against the sandbox."""
