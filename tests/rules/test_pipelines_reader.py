import pytest

from crcr.domain.errors import ConfigError
from crcr.domain.pipelines import Pipeline
from crcr.domain.pipelines_reader import read_pipelines

MAP = "{ORG/p1: acme/a, org/p2: {repo: acme/b, required_claims: {build_branch: [main, 1.10], step_key: test}}}"


@pytest.mark.parametrize(
    "form", ["providers: {buildkite: {repo_map: %s}}", "buildkite: {repo_map: %s}", "buildkite: %s"]
)
def test_the_map_may_stand_in_any_of_its_places(form):
    assert read_pipelines((form % MAP).encode()).by_provider == {
        "buildkite": {
            "org/p1": Pipeline("acme/a"),
            "org/p2": Pipeline("acme/b", {"build_branch": ("main", "1.10"), "step_key": ("test",)}),
        }
    }


@pytest.mark.parametrize("text", ["", "# none yet", "providers:", "providers:\n  buildkite:\n    repo_map:"])
def test_an_empty_file_maps_nothing(text):
    assert not any(read_pipelines(text.encode()).by_provider.values())


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("providers:\n  gitlab: {}", 2, "unknown key 'gitlab'"),
        ("buildkite:\n  just-a-slug: acme/a", 2, "<organization_id>/<pipeline_id>"),
        ("buildkite:\n  o/p: acme", 2, "owner/repo"),
        ("buildkite:\n  o/p: {required_claims: {}}", 2, "has no repo"),
        ("buildkite:\n  o/p: acme/a\n  O/P: acme/b", 3, "twice"),
        ("buildkite:\n  o/p:\n    repo: a/b\n    required_claims:\n      build_branch: []", 5, "needs the values"),
        ("buildkite:\n  o/p:\n    repo: a/b\n    required_claims: [main]", 4, "claims such as"),
    ],
)
def test_a_mistake_gives_its_line_and_cause(text, line, cause):
    with pytest.raises(ConfigError) as error:
        read_pipelines(text.encode())

    assert (error.value.line, cause in error.value.cause) == (line, True), error.value
