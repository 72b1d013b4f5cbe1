"""Bringing checks and gates up to date after a level, the policy or a pull request has changed."""
