"""`wavesmith dis`."""

from __future__ import annotations

import click

import wavesmith
from wavesmith.cli import inputs, outputs
from wavesmith.cli.messages import blaming, note_withheld
from wavesmith.cli.options import source_dirs_option
from wavesmith.sources import Sources


@click.command("dis")
@click.argument("source", metavar="IN")
@click.option("-o", "--output", metavar="OUT", default=inputs.STREAM, help="By default standard output.")
@click.option("-S", "--source", "shows_source", is_flag=True, help="Interleave the source lines, as comments.")
@source_dirs_option
def command(source: str, output: str, shows_source: bool, source_dirs: tuple[str, ...]) -> None:
    """Disassemble a code object to text, which assembles again unless it is for the R600 family."""
    outputs.protect_inputs([output], [source])
    sources = Sources(source_dirs)
    with blaming(inputs.display_name(source), sources):
        text = wavesmith.load(inputs.read_input(source, sources)).listing(sources if shows_source else None)
    outputs.protect_inputs([output], sources.read_files)
    outputs.write_output(output, outputs.encode_assembly(text, output))
    note_withheld(sources)
