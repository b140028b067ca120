"""Code objects from assembly."""

import wavesmith
from support.paths import SAMPLES
from wavesmith.codeobject.assembly.assembler import assemble

LOOKUP = (SAMPLES / "lookup.s").read_text()


def build(text, mcpu=None, wave_size=None):
    return wavesmith.CodeObject(assemble(text, "test.s", mcpu, wave_size))
