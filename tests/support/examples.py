"""Running the scripts in examples/."""

import subprocess
import sys

from support.paths import EXAMPLES


def run_example(name, *arguments, cwd):
    command = [sys.executable, EXAMPLES / f"{name}.py", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, cwd=cwd)
    assert result.returncode == 0, result.stderr
    return result.stdout
