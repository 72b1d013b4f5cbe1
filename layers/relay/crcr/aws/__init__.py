"""The tables, queues, secrets and metrics on AWS."""
