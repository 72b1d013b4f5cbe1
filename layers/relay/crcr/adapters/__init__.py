"""The ports, implemented on AWS, GitHub and the OIDC issuer."""
