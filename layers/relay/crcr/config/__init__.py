"""The allowlist, the policy and `ci_providers.yml`: their formats, and how they are loaded."""
