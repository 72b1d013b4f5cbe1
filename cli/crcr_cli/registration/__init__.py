"""Registering the GitHub App through GitHub's manifest flow, and storing its secrets."""
