"""`wavesmith selftest`."""

from __future__ import annotations

import platform
import sys
from importlib.metadata import version

import click

from wavesmith.cli.streams import print_lines


@click.command("selftest")
@click.option("--device", type=click.IntRange(0), default=0, metavar="N", help="Which GPU, as HIP numbers them.")
def command(device: int) -> None:
    """Compare a GPU with the emulator, and print a report to send in."""
    from wavesmith.integrations.hip.runtime import runtime
    from wavesmith.integrations.hip.selftest import compare_with_emulator

    hip = runtime()
    with hip.using(device):
        name, target_id = hip.describe(device)
    print_lines(f"wavesmith {version('wavesmith')}, Python {platform.python_version()}, {platform.platform()}")
    print_lines(f"HIP {hip.number('hipRuntimeGetVersion')}, device {device}: {name}, {target_id}")
    problems = []
    for kernel, problem in compare_with_emulator(target_id, device):  # A line at a time: a GPU fault ends the process.
        print_lines(f"{kernel:32}{f'FAILED: {problem}' if problem else 'agrees'}")
        problems.append(problem)
    print_lines(f"{problems.count('')} of {len(problems)} kernels agree with the emulator")
    if any(problems):
        sys.exit(1)
