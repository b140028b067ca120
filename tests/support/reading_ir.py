"""What the tests of the parser share."""

from pathlib import Path

from wavesmith.llvm.parser import parse
from wavesmith.llvm.verifier import verify

SAMPLE = Path(__file__).with_name("sample.ll").read_text()


def read(source):
    module = parse(source, "in.ll")
    for function in module.functions:
        verify(function)
    return module
