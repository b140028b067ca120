"""The options that several commands share."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, Final

import click

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]
Strings = tuple[str, ...]


def _together(*options: Decorator) -> Decorator:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def input_options(command: Command) -> Command:
    """Add the options for linking and for clang. The command gets them as `compile`'s link and clang_args."""

    @click.option("--link", metavar="FILE", multiple=True, help="Link this IR, bitcode or source with the input.")
    @click.option("-D", "macros", metavar="NAME[=VALUE]", multiple=True, help="Define a macro, for clang.")
    @click.option("-I", "includes", metavar="FOLDER", multiple=True, help="Look for headers there, for clang.")
    @click.option("--device-libs", metavar="FOLDER", help="Where ROCm's device libraries are, for clang.")
    @click.option("--clang-arg", "others", metavar="ARGUMENT", multiple=True, help="Pass this on to clang.")
    @wraps(command)
    def with_inputs(
        link: Strings, macros: Strings, includes: Strings, device_libs: str | None, others: Strings, **rest: Any
    ) -> None:
        if "" in macros or "" in includes:  # clang would take the next argument in its place.
            raise click.UsageError("-D and -I need a value")
        arguments = [*(f"-D{macro}" for macro in macros), *(f"-I{folder}" for folder in includes), *others]
        arguments += [f"--rocm-device-lib-path={device_libs}"] if device_libs else []
        command(link=[Path(file) for file in link], clang_args=arguments, **rest)

    return with_inputs


source_dirs_option: Final = click.option(
    "--source-dir",
    "source_dirs",
    metavar="FOLDER",
    multiple=True,
    type=click.Path(exists=True, file_okay=False),
    help="Show lines from the source files under it too.",
)

# Keyword arguments of both `wavesmith.compile` and `wavesmith.explain`.
code_options: Final = _together(
    click.option("--mcpu", metavar="CPU", help="The processor; by default the IR's target-cpu."),
    click.option(
        "-O", "opt_level", type=click.IntRange(0, 3), default=3, metavar="LEVEL", help="How hard to optimise."
    ),
    click.option("--max-vgprs", type=int, metavar="N", help="Allocate at most N VGPRs."),
    click.option("--max-sgprs", type=int, metavar="N", help="Allocate at most N SGPRs."),
    click.option("--wave-size", type=click.Choice([32, 64]), help="By default the IR's, or else the processor's."),
    click.option("--lds-spills/--no-lds-spills", default=None, help="Force or forbid spilling to LDS."),
    input_options,
)


def _parse_sizes(_context: click.Context, _parameter: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    if text is None:
        return None
    if not re.fullmatch(r"\d{1,20}([,x]\d{1,20}){0,2}", text):
        raise click.BadParameter("expected one to three numbers, such as 1024 or 32,32")
    return tuple(map(int, re.split("[,x]", text)))


def _sizes(name: str, help: str, required: bool = False) -> Decorator:
    return click.option(name, required=required, metavar="X[,Y[,Z]]", callback=_parse_sizes, help=help)


def launch_options(required: bool) -> Decorator:
    """Keyword arguments of `wavesmith.emulate`, but for `texts`, which `wavesmith.cli.values` reads."""
    return _together(
        _sizes("--global-size", "In work-items.", required),
        _sizes("--local-size", "Of one work-group.", required),
        _sizes("--global-offset", "Added to the global ids."),
        click.option("--arg", "texts", multiple=True, metavar="VALUE", help="One for each argument, in order."),
        click.option(
            "--dynamic-lds",
            type=click.IntRange(0),
            default=0 if required else None,
            metavar="BYTES",
            help="LDS sized at launch.",
        ),
        click.option("--check/--no-check", default=True, help="Whether to look for missing waits, hazards and races."),
        click.option("--max-instructions", type=click.IntRange(1), metavar="N", help="Fault when a wave runs more."),
        click.option("--seed", type=click.IntRange(0), metavar="N", help="Shuffle the order of the waves."),
    )
