"""Values, errors and settings that every feature uses."""
