"""`python -m wavesmith` is the `wavesmith` command."""

from wavesmith.cli import main

if __name__ == "__main__":
    main(prog_name="wavesmith")
