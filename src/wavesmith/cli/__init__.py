"""The `wavesmith` command. Each subcommand has a module, imported only when it is run."""

from __future__ import annotations

import sys
from importlib import import_module
from io import StringIO
from typing import Any, Final

import click

from wavesmith.cli.messages import describe
from wavesmith.cli.streams import report

_MODULES: Final = {
    "compile": "compile",
    "run": "run",
    "as": "assemble",
    "dis": "disassemble",
    "check": "check",
    "explain": "explain",
    "targets": "targets",
    "selftest": "selftest",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        command: click.Command = import_module(f"wavesmith.cli.{_MODULES[cmd_name]}").command
        if ctx.resilient_parsing:  # A shell is asking for completions.
            from wavesmith.cli.completion import offer_values

            offer_values(command)
        return command

    def main(self, *arguments: Any, standalone_mode: bool = True, **options: Any) -> Any:
        """Run a command and report its failure. click would print what the user typed as it is, or a traceback."""
        options["standalone_mode"] = False
        try:
            status = super().main(*arguments, **options)
        except click.ClickException as error:
            message = StringIO()
            error.show(message)
            report(message.getvalue().removesuffix("\n"))
            sys.exit(error.exit_code)
        except (click.Abort, BrokenPipeError):
            sys.exit(1)
        except Exception as error:
            report(describe(error))
            sys.exit(1)
        if standalone_mode:
            sys.exit(status)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="wavesmith")
def main() -> None:
    """Compile LLVM IR for AMD GPUs, and run the result on the CPU."""
