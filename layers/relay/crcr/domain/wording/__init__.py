"""Everything that the relay says to people on GitHub."""
