"""`crcr providers`"""

from pathlib import Path
from typing import Annotated

import typer

from crcr.domain.pipelines_reader import read_pipelines
from crcr_cli.commands.common import AsJson, print_json, read_or_fail
from crcr_cli.terminal import show_table

app = typer.Typer(help="Work with ci_providers.yml.", no_args_is_help=True)


@app.command()
def check(
    file: Annotated[Path, typer.Argument(help="The file to read.")] = Path("ci_providers.yml"),
    as_json: AsJson = False,
) -> None:
    """Read the file as the relay would, and list its pipelines. Exits with 1 on an error."""
    pipelines = [
        (provider, key, pipeline.repo, pipeline.required_claims)
        for provider, mapped in read_or_fail(file, read_pipelines, as_json).by_provider.items()
        for key, pipeline in mapped.items()
    ]
    if as_json:
        names = "provider", "pipeline", "repo", "required_claims"
        print_json({"pipelines": [dict(zip(names, each, strict=True)) for each in pipelines]})
        return
    show_table(
        ["Provider", "Pipeline", "Repo", "Required claims"],
        (
            [*named, "; ".join(f"{name}: {', '.join(values)}" for name, values in claims.items())]
            for *named, claims in pipelines
        ),
    )
