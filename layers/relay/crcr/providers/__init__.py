"""The CI systems that backends run on."""
