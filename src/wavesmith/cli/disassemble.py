"""`wavesmith dis`."""

from __future__ import annotations

import click

import wavesmith
from wavesmith.cli import files
from wavesmith.cli.messages import blaming
from wavesmith.sources import Sources


@click.command("dis")
@click.argument("source", metavar="IN")
@click.option("-o", "--output", metavar="OUT", default=files.STREAM, help="By default standard output.")
@click.option("-S", "--source", "shows_source", is_flag=True, help="Interleave the source lines, as comments.")
def command(source: str, output: str, shows_source: bool) -> None:
    """Disassemble a code object to text, which assembles again unless it is for the R600 family."""
    files.check_output(source, output, "asm")
    with blaming(files.display_name(source)):
        text = wavesmith.load(files.read_input(source)).listing(Sources() if shows_source else None)
    files.write_output(output, text.encode("utf-8", "surrogateescape"))
