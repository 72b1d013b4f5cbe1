"""What `crcr init` gives a backend: a workflow, the two actions, and its entry for the allowlist."""
