"""Reports a CI job to a crcr relay. Python 3.8 and its standard library are enough."""
