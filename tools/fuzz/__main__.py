"""Usage: python -m tools.fuzz [--first SEED] [--count N] [--seconds S] [--save DIRECTORY]"""

from __future__ import annotations

import time
from pathlib import Path

import click

from .generate import generate
from .program import Program
from .run import Failure, Setting, choose_settings, compare, gpu_text, run_on_host
from .shrink import shrink


@click.command()
@click.option("--first", default=0, help="The first seed.")
@click.option("--count", default=20_000, help="How many programs to run.")
@click.option("--seconds", default=float("inf"), help="Stop after this long.")
@click.option("--settings", default=3, help="How many processors and options to try on each program.")
@click.option("--save", type=click.Path(file_okay=False, path_type=Path), help="Shrink failures into this directory.")
def main(first: int, count: int, seconds: float, settings: int, save: Path | None) -> None:
    """Compare wavesmith with llvmlite's CPU JIT on random programs."""
    deadline, programs, failures = time.monotonic() + seconds, 0, 0
    while programs < count and time.monotonic() < deadline:
        seed = first + programs
        programs += 1
        program = generate(seed)
        expected = run_on_host(program)
        for setting in choose_settings(seed, program, settings):
            if failure := compare(program, setting, expected):
                failures += 1
                click.echo(f"seed {seed}, {' '.join(map(str, setting))}: {failure.message}")
                if save:
                    _save(program, setting, failure, save / f"{seed}.ll")
                break
    click.echo(f"{programs} programs from seed {first}, {failures} failed")
    raise SystemExit(failures > 0)


def _save(program: Program, setting: Setting, failure: Failure, path: Path) -> None:
    def outcome() -> Failure | None:
        return compare(program, setting, run_on_host(program))

    shrink(program, lambda: (found := outcome()) is not None and found.kind == failure.kind)
    notes = [str(setting), f"{program.groups} x {program.group_size} threads, n = {program.n}"]
    notes += (outcome() or failure).message.splitlines()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(gpu_text(program, setting.preparation) + "".join(f"; {note}\n" for note in notes))


main()
