import json

import pytest
from typer.testing import CliRunner

from crcr.config.pipelines_reader import read_pipelines
from crcr.core.errors import ConfigError
from crcr.providers.pipelines import Delegate, Pipeline
from crcr_cli.main import app

MAP = "{ORG/p1: acme/a, org/p2: {repo: acme/b, required_claims: {build_branch: [main, 1.10], step_key: test}}}"
WORKFLOW = "acme/infra/.github/workflows/triage.yml@refs/heads/main"
DELEGATES = "providers:\n  github:\n    late_report_delegates:\n"
BOTH_HEADINGS = f"""{DELEGATES}\
      - repository: acme/infra
        job_workflow_ref: {WORKFLOW}
        on_behalf_of: acme/a
  buildkite:
    repo_map:
      org/p1:
        repo: acme/a
        required_claims:
          build_branch: [main]

buildkite:
  org/p1:
    repo: acme/a
    required_claims:
      build_branch: [main]
"""


def delegate(**changes):
    fields = {"repository": "acme/infra", "job_workflow_ref": WORKFLOW, "on_behalf_of": "acme/a"} | changes
    return f"      - {json.dumps({name: value for name, value in fields.items() if value})}\n"


def test_one_pipeline_under_both_headings_is_read_with_the_delegates():
    read = read_pipelines(BOTH_HEADINGS.encode())

    assert read.by_provider == {"buildkite": {"org/p1": Pipeline("acme/a", {"build_branch": ("main",)})}}
    assert (read.delegates, read.warnings) == ((Delegate("acme/infra", WORKFLOW, "acme/a"),), ())


@pytest.mark.parametrize(
    ("newer", "older", "mapped", "warned"),
    [
        ("buildkite: {repo_map: {o/p: a/new}}", "o/p: a/old", {"o/p": "a/new"}, "differ on o/p"),
        ("buildkite: {repo_map: {o/p: a/new}}", "o/p: a/new, o/q: a/old", {"o/p": "a/new"}, "differ on o/q"),
        ("buildkite: {repo_map: {o/p: a/new}}", "slug: a/old", {"o/p": "a/new"}, "older relays read it: line 1"),
        ("buildkite: {repo_map: {}}", "o/p: a/old", {}, "differ on o/p"),
        ("buildkite: {}", "o/p: a/old", {"o/p": "a/old"}, None),
        ("github: {}", "o/p: a/old", {"o/p": "a/old"}, None),
        ("buildkite: {issuer: 'https://a.example'}", "o/p: a/old", {"o/p": "a/old"}, "issuer is ignored"),
    ],
)
def test_the_older_heading_is_used_only_without_the_newer(newer, older, mapped, warned):
    read = read_pipelines(f"buildkite: {{{older}}}\nproviders: {{{newer}}}".encode())

    assert {key: pipeline.repo for key, pipeline in read.by_provider["buildkite"].items()} == mapped
    assert [warned in warning for warning in read.warnings] == ([True] if warned else [])


def test_a_workflow_reports_for_the_first_repo_that_it_is_listed_for():
    read = read_pipelines((DELEGATES + delegate() + delegate(on_behalf_of="acme/b")).encode())

    assert [each.on_behalf_of for each in read.delegates] == ["acme/a"]
    assert read.warnings == ("line 5: ignored, since that workflow reports for acme/a",)


def test_the_command_lists_pipelines_and_delegates(tmp_path):
    (file := tmp_path / "ci_providers.yml").write_text(BOTH_HEADINGS)
    listed = json.loads(CliRunner().invoke(app, ["providers", "check", str(file), "--json"]).stdout)

    assert [each["pipeline"] for each in listed["pipelines"]] == ["org/p1"]
    assert listed["delegates"] == [{"repository": "acme/infra", "job_workflow_ref": WORKFLOW, "on_behalf_of": "acme/a"}]
    assert "1 pipeline, 1 delegate" in " ".join(
        CliRunner().invoke(app, ["providers", "check", str(file)]).stdout.split()
    )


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
        ("```yaml\nproviders:\n```", 1, "Markdown"),
        ("providers:\n  gitlab: {}", 2, "unknown key 'gitlab'"),
        ("buildkite:\n  just-a-slug: acme/a", 2, "<organization_id>/<pipeline_id>"),
        ("buildkite:\n  o/p: acme", 2, "owner/repo"),
        ("buildkite:\n  o/p: {required_claims: {}}", 2, "has no repo"),
        ("buildkite:\n  o/p: acme/a\n  O/P: acme/b", 3, "twice"),
        ("buildkite:\n  o/p:\n    repo: a/b\n    required_claims:\n      build_branch: []", 5, "needs the values"),
        ("buildkite:\n  o/p:\n    repo: a/b\n    required_claims: [main]", 4, "claims such as"),
        (DELEGATES + delegate(on_behalf_of=None), 4, "has no on_behalf_of"),
        (DELEGATES + delegate(repository="infra"), 4, "owner/repo"),
        (DELEGATES + delegate(job_workflow_ref=WORKFLOW.partition("@")[0]), 4, "with its full ref"),
        (DELEGATES + delegate(job_workflow_ref=WORKFLOW.replace("refs/heads/", "")), 4, "with its full ref"),
        (DELEGATES + delegate(events="all"), 4, "unknown key 'events'"),
        (DELEGATES + "      repository: acme/infra", 4, "a list of delegates"),
    ],
)
def test_a_mistake_gives_its_line_and_cause(text, line, cause):
    with pytest.raises(ConfigError) as error:
        read_pipelines(text.encode())

    assert (error.value.line, cause in error.value.cause) == (line, True), error.value
