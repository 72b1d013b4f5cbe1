"""Comments on pull requests, such as the mention of a backend's on-calls."""
