"""GitHub's REST API as a GitHub App, within its rate limits."""
