"""Writes one sample of each file that users store, and what the installed release says of it.

Run it once for each release, with that release installed, and commit the folder:

    python tests/support/stored_files.py tests/stored/VERSION
"""

import json
import pickle
import sys
from pathlib import Path

import numpy as np

import wavesmith

# The caps make each one spill, so that it has a warning. Wave64 is not gfx1100's default, so a shader must record it.
OPTIONS = {
    "kernel": {"mcpu": "gfx1100", "max_vgprs": 16, "lds_spills": False},
    "shader": {"mcpu": "gfx1100", "max_vgprs": 16, "lds_spills": False, "wave_size": 64},
    "r600": {"mcpu": "cypress", "max_vgprs": 6},
}
OBJECTS = {"kernel": "kernel.hsaco", "shader": "shader.o", "r600": "r600.o"}
LANES = 64
_OF_ENTRIES = ("name", "vgprs", "sgprs", "lds_bytes", "scratch_bytes")
_OF_KERNELS = (*_OF_ENTRIES, "agprs", "occupancy", "wave_size", "max_group_size", "required_group_size")
_OF_ARGUMENTS = ("name", "kind", "offset", "size", "value_type")


def describe(code):
    """Everything that docs/api.md lets a user ask of a code object, and its source lines, as JSON would hold it."""
    kernels = [
        _fields(kernel, _OF_KERNELS) | {"arguments": [_fields(each, _OF_ARGUMENTS) for each in kernel.arguments]}
        for kernel in code.kernels.values()
    ]
    description = {
        "target": {"name": code.target.processor.name} | _fields(code.target, ("wave_size", "xnack", "sramecc")),
        "kernels": kernels,
        "shaders": [_fields(shader, (*_OF_ENTRIES, "stage", "registers")) for shader in code.shaders.values()],
        "warnings": [str(warning) for warning in code.warnings],
        "lines": _lines(code),
    }
    return json.loads(json.dumps(description))


def _fields(item, names):
    return {name: getattr(item, name) for name in names}


def _lines(code):
    """Each address at which the source line changes, with that line and the calls that it was inlined through."""
    lines, previous = {}, ""
    for address in range(0, code.end_of("reverse"), 4):
        location = code.location_at(address)
        place = " < ".join(f"{link} {link.function_name}".strip() for link in location.chain()) if location else ""
        if place != previous:
            lines[address] = previous = place
    return lines


def explain(folder, kind):
    """The JSON of a report, with a launch unless it is of the shader."""
    rows = np.zeros((LANES, 32), np.int32)
    launch = {} if kind == "shader" else {"args": [rows, 7], "global_size": (LANES,), "local_size": (LANES,)}
    return wavesmith.explain((folder / f"{kind}.ll").read_text(), **OPTIONS[kind], **launch).json()


def write(folder):
    descriptions = {}
    for kind, options in OPTIONS.items():
        code = wavesmith.compile((folder.parent / f"{kind}.ll").read_text(), **options)
        (folder / OBJECTS[kind]).write_bytes(bytes(code))
        (folder / f"{kind}.pickle").write_bytes(pickle.dumps(code))
        (folder / f"{kind}.explain.json").write_text(explain(folder.parent, kind))
        descriptions[OBJECTS[kind]] = describe(wavesmith.load(bytes(code)))
        descriptions[f"{kind}.pickle"] = describe(code)
    (folder / "descriptions.json").write_text(json.dumps(descriptions, indent=1) + "\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
