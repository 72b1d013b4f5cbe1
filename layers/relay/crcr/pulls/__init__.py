"""Pull requests: their state, the order of their events, and waivers."""
