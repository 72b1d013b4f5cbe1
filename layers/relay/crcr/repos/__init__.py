"""Which repo on GitHub an entry of the allowlist stands for, and whether the App can reach it."""
