"""OIDC tokens. A CI system joins with one `Provider`."""
