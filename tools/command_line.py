"""What the command lines of the tools that work through a corpus have in common."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Sequence

import wavesmith


def make_parser(description: str | None, chooses_files: bool = False) -> argparse.ArgumentParser:
    """It has --mcpu, and with `chooses_files` the options that `is_chosen` reads."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--mcpu", required=True)
    if chooses_files:
        parser.add_argument("--only", default="", help="take only the files whose name contains this")
        parser.add_argument("--exclude", help="leave out the files whose name contains this")
    return parser


def is_chosen(name: str, args: argparse.Namespace) -> bool:
    return args.only in name and not (args.exclude and args.exclude in name)


def run_checks(names: Sequence[str], check: Callable[[str], str]) -> int:
    """Print what `check` returns or raises for each name, and return the exit status."""
    passed = 0
    for name in names:
        try:
            print(f"{name}: {check(name)}", flush=True)
            passed += 1
        except (wavesmith.Error, AssertionError) as error:
            print(f"{name}: FAILED: {error}", flush=True)
    print(f"{passed} of {len(names)} pass")
    return 0 if 0 < passed == len(names) else 1
