"""What a shell offers for the values of options, going by their names in the help."""

from __future__ import annotations

from typing import Final

import click

from wavesmith.isa.processors import ALL_PROCESSORS

_TYPES: Final = {
    **dict.fromkeys(("IN", "IN...", "OUT", "FILE"), click.Path()),
    "FOLDER": click.Path(file_okay=False),
    "CPU": click.Choice(list(ALL_PROCESSORS)),
}


def offer_values(command: click.Command) -> None:
    """Give parameters choices to complete. The commands take more, such as gfx942:xnack-, and have better errors."""
    for parameter in command.params:
        parameter.type = _TYPES.get(parameter.metavar or "", parameter.type)
