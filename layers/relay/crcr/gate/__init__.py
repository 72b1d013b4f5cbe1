"""`crcr/gate`, the one check that blocks merges."""
