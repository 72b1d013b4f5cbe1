"""What `/health`, `crcr doctor`, `crcr explain` and `crcr replay` know."""
