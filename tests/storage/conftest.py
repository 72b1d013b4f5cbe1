from tests.harness.platforms import side, traveller  # noqa: F401
