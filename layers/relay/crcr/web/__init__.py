"""HTTP: what the public functions share, and the routes that people and scripts read."""
