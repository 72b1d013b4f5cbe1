"""Everything that the relay says to the people on a pull request."""
