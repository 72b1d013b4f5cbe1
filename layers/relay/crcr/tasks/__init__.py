"""Background work: due records, queues, leases, retries and the sweeper."""
