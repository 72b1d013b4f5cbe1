"""Is it my PR? A failure beside the same job's results elsewhere."""
