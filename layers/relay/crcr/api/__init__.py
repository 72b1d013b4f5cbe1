"""The JSON API, with one module for each feature's routes."""
