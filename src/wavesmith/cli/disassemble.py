"""`wavesmith dis`."""

from __future__ import annotations

import click

import wavesmith
from wavesmith.cli import files


@click.command("dis")
@click.argument("source", metavar="IN")
@click.option("-o", "--output", metavar="OUT", default=files.STREAM, help="By default standard output.")
def command(source: str, output: str) -> None:
    """Disassemble a code object to text that assembles again."""
    files.check_output(source, output, "asm")
    code = wavesmith.load(files.read_input(source) if source == files.STREAM else source)
    files.write_output(output, files.render(code, "asm"))
