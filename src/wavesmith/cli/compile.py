"""`wavesmith compile`."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click

import wavesmith
from wavesmith.cli import files
from wavesmith.cli.messages import describe
from wavesmith.cli.options import code_options
from wavesmith.cli.progress import ProgressBar

_Result = tuple[bytes | None, list[str]]  # An input's output, unless it failed, and its messages.


def _check_pass_names(_context: click.Context, _parameter: click.Parameter, names: tuple[str, ...]) -> tuple[str, ...]:
    from wavesmith.compiler import PASS_NAMES, r600_pass_names

    for name in names:
        if name not in PASS_NAMES and name not in r600_pass_names():
            passes = f"{', '.join(PASS_NAMES)}; and for R600, {', '.join(r600_pass_names())}"
            raise click.BadParameter(f"there is no pass '{name}'; the passes are {passes}")
    return names


@click.command("compile")
@click.argument("sources", metavar="IN...", nargs=-1, required=True)
@click.option("-o", "--output", metavar="OUT", help="The output file, or a folder for the outputs.")
@click.option("--emit", type=click.Choice(list(files.SUFFIXES)), default="hsaco", show_default=True)
@code_options
@click.option("--verify", is_flag=True, help="Check the IR after every pass.")
@click.option("--print-after", metavar="PASS", multiple=True, callback=_check_pass_names, help="Print the IR then.")
@click.option("-w", "--no-warnings", is_flag=True, help="Print no warnings.")
@click.option("-j", "--jobs", type=click.IntRange(1), default=1, metavar="N", help="Use N processes.")
def command(
    sources: tuple[str, ...], output: str | None, emit: str, jobs: int, no_warnings: bool, **options: Any
) -> None:
    """Compile LLVM IR, bitcode, OpenCL (.cl) or HIP (.hip) to a code object, an object file or assembly.

    Without -o, each output goes beside its input; the assembly of a single input goes to standard output.
    """
    outputs = _choose_outputs(sources, output, emit)
    failed = False
    # With fewer inputs than processes, the functions of each input are divided among the rest.
    compile_one = partial(_compile_one, emit, no_warnings, options | {"jobs": max(jobs // len(sources), 1)})
    with ProgressBar("Compiling", "files") as bar:
        for index, (data, messages) in enumerate(_compile_all(sources, compile_one, jobs)):
            for message in messages:
                print(message, file=sys.stderr)
            if data is None:
                failed = True
            else:
                files.write_output(outputs[index], data)
            if index + 1 < len(sources):
                bar.update(index + 1, len(sources))
    if failed:
        sys.exit(1)


def _choose_outputs(sources: tuple[str, ...], output: str | None, emit: str) -> list[str]:
    outputs = [files.default_output(source, emit) for source in sources]
    if len(sources) > 1 and files.STREAM in sources:
        raise click.UsageError("standard input must be the only input")
    if output is None:
        if len(sources) == 1 and emit == "asm":
            outputs = [files.STREAM]
    elif output != files.STREAM and os.path.isdir(output) and files.STREAM not in sources:
        outputs = [os.path.join(output, os.path.basename(default)) for default in outputs]
    elif len(sources) == 1:
        outputs = [output]
    else:
        raise click.UsageError("with several inputs, -o must name a folder that exists")
    if len(set(map(os.path.realpath, outputs))) < len(outputs):
        raise click.UsageError("two inputs would have the same output file")
    for source, destination in zip(sources, outputs, strict=True):
        files.check_output(source, destination, emit)
    return outputs


def _compile_all(sources: tuple[str, ...], compile_one: Callable[[str], _Result], jobs: int) -> Iterator[_Result]:
    if min(jobs, len(sources)) == 1:
        yield from map(compile_one, sources)
        return
    from concurrent.futures import ProcessPoolExecutor

    with ProcessPoolExecutor(min(jobs, len(sources))) as pool:
        yield from pool.map(compile_one, sources)


def _compile_one(emit: str, no_warnings: bool, options: dict[str, Any], source: str) -> _Result:
    messages = []
    try:
        code = wavesmith.compile(files.read_input(source) if source == files.STREAM else Path(source), **options)
        messages = [] if no_warnings else [describe(warning) for warning in code.warnings]
        return files.render(code, emit), messages
    except Exception as error:  # The other inputs are still compiled.
        return None, [*messages, describe(error, files.display_name(source))]
