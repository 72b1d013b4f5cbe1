"""The upstream's webhooks: receiving them, and finding those that were missed."""
