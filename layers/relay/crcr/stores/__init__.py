"""The tables, written once against the narrow seam."""
