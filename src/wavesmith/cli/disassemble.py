"""`wavesmith dis`."""

from __future__ import annotations

import click

import wavesmith
from wavesmith.cli import files
from wavesmith.cli.messages import blaming


@click.command("dis")
@click.argument("source", metavar="IN")
@click.option("-o", "--output", metavar="OUT", default=files.STREAM, help="By default standard output.")
def command(source: str, output: str) -> None:
    """Disassemble a code object to text that assembles again."""
    files.check_output(source, output, "asm")
    with blaming(files.display_name(source)):
        text = files.render(wavesmith.load(files.read_input(source)), "asm")
    files.write_output(output, text)
