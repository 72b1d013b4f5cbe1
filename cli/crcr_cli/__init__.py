"""The `crcr` command, the embedded relay and the sandbox. None of it is in the Lambda layer."""
