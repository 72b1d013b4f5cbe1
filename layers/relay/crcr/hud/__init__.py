"""Forwarding results to PyTorch's HUD."""
