"""`wavesmith check`."""

from __future__ import annotations

import json
import sys

import click

from wavesmith.checker.report import check_file, format_report
from wavesmith.cli import files
from wavesmith.cli.messages import describe
from wavesmith.codeobject.assembly.assembler import assemble
from wavesmith.codeobject.reader import read_object
from wavesmith.errors import Error


@click.command("check")
@click.argument("source", metavar="IN")
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
def command(source: str, as_json: bool) -> None:
    """Find missing waits and hazards in a code object or a .s file, without running it."""
    name = files.display_name(source)
    data = files.read_input(source)
    try:
        report = check_file(assemble(data, name)) if source.endswith(".s") else check_file(read_object(data), data)
    except Error as error:
        click.echo(describe(error, name), err=True)
        sys.exit(1)
    click.echo(json.dumps(report, indent=2) + "\n" if as_json else format_report(report, name), nl=False)
    sys.exit(1 if report["findings"] else 0)
