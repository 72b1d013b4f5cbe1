"""The backends' reports: receiving, checking and storing them."""
