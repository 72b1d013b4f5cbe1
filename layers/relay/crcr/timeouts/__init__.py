"""Jobs that go silent or run out of time."""
