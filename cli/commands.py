"""The commands and their options."""

from pathlib import Path
from typing import Annotated

import typer

from cuelight import __version__

app = typer.Typer(
    help="A scene automation server: when, if, then.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"cuelight {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def check(site_file: Path, as_json: AsJson = False) -> None:
    """Validate a site file. Exit 2 if it is invalid."""
    from cuelight.cli import checking

    checking.check(site_file, as_json=as_json)


@app.command()
def simulate(scenario: Path, as_json: AsJson = False) -> None:
    """Play a scenario in virtual time. Exit 2 if it is invalid, 3 if it never goes quiet."""
    from cuelight.cli import simulating

    simulating.simulate(scenario, as_json=as_json)


@app.command()
def test(scenarios: list[Path]) -> None:
    """Play scenarios, or folders of them, and compare with `expect`. Exit 1 if any differs."""
    from cuelight.cli import simulating

    simulating.test(scenarios)
