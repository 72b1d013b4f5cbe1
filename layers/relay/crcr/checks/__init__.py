"""Each job's check on the pull request."""
