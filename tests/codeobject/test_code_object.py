import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wavesmith
from support.paths import EXAMPLES, SAMPLES
from wavesmith.codeobject.assembly.assembler import assemble

LOOKUP = (SAMPLES / "lookup.s").read_text()


def build(text=LOOKUP):
    return wavesmith.CodeObject(assemble(text, "lookup.s"))


def run_lookup(code):
    out = np.zeros(8, np.int32)
    wavesmith.emulate(code, "lookup", [out], global_size=(8,), local_size=(8,))
    return out.tolist()


FORMS = {
    "fresh": lambda code: code,
    "linked": lambda code: wavesmith.load(bytes(code)),
    "relocatable": lambda code: wavesmith.load(code.relocatable()),
    "pickled": lambda code: pickle.loads(pickle.dumps(code)),
    "linked and pickled": lambda code: pickle.loads(pickle.dumps(wavesmith.load(bytes(code)))),
    "disassembled": lambda code: build(code.assembly),
    # The padding moves every section, so that a distance that was not made symbolic again would be wrong.
    "linked, disassembled and moved": lambda code: build(
        wavesmith.load(bytes(code)).assembly.replace("\t.section .", ".text\n.zero 512\n.data\n.zero 64\n.section .", 1)
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_computes_the_same(form):
    assert run_lookup(FORMS[form](build())) == [2 * i * i + 49 for i in range(8)]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_describes_its_kernel(form):
    code = FORMS[form](build())
    kernel = code.kernels["lookup"]
    assert code.target.processor.name == "gfx1100"
    assert (kernel.vgprs, kernel.sgprs, kernel.agprs, kernel.lds_bytes, kernel.scratch_bytes) == (2, 16, 0, 0, 0)
    assert kernel.occupancy == 16
    assert [(each.name, each.kind, each.offset, each.size) for each in kernel.arguments] == [
        ("out", "global_buffer", 0, 8)
    ]


def test_pickling_keeps_the_file_and_the_source_lines():
    code = build()
    copy = pickle.loads(pickle.dumps(code))
    entry = copy.memory_image(0).entry(copy.kernels["lookup"])
    assert bytes(copy) == bytes(code)
    assert LOOKUP.splitlines()[copy.location_at(entry).line - 1].strip() == "s_load_b64 s[2:3], s[0:1], 0"
    assert copy.location_at(0) is None


def test_the_image_is_relocated_for_its_base():
    base = 0x7F12_3456_0000
    image = build().memory_image(base)
    position = image.symbols["pointer"] - base
    assert int.from_bytes(image.data[position : position + 8], "little") == image.symbols["squares"] + 28
    assert image.symbols["lookup"] % 256 == 0
    assert image.symbols["lookup.kd"] == next(region.address for region in image.regions if region.name == ".rodata")


def test_an_address_wraps_around():
    image = build(LOOKUP.replace("4 * 7", "0x7fffffffffffffff")).memory_image(1 << 63)
    position = image.symbols["pointer"] - image.base
    assert int.from_bytes(image.data[position : position + 8], "little") == image.symbols["squares"] - image.base - 1


def test_a_kernel_needs_no_metadata():
    kernel = build(LOOKUP.partition(".amdgpu_metadata")[0]).kernels["lookup"]
    assert (kernel.arguments, kernel.kernarg_bytes, kernel.vgprs) == ((), 8, 8)


def test_an_undefined_symbol_is_left_to_the_loader_only_through_an_address():
    imported = build(LOOKUP.replace("squares + 4 * 7", "elsewhere"))
    with pytest.raises(wavesmith.Error, match="undefined symbol 'elsewhere'"):
        wavesmith.load(bytes(imported)).memory_image(0)
    called = build(LOOKUP.replace("9, twice", "9, elsewhere"))
    assert b"elsewhere" in called.relocatable()
    with pytest.raises(wavesmith.Error, match="undefined symbol 'elsewhere'"):
        bytes(called)


def test_writing_imports_neither_numpy_nor_pyelftools():
    script = (
        "import sys, wavesmith; code = wavesmith.compile(sys.stdin.read(), mcpu='gfx942');"
        "bytes(code), code.relocatable(), code.kernels; print(*sys.modules)"
    )
    source = (EXAMPLES / "saxpy.ll").read_text()
    modules = subprocess.run([sys.executable, "-c", script], input=source, capture_output=True, text=True, check=True)
    assert "wavesmith.codeobject.linker" in modules.stdout.split()
    assert not {"numpy", "elftools", "yaml", "rich", "click"} & set(modules.stdout.split())


@pytest.mark.parametrize(
    ("position", "value", "message"),
    [(0, 0, "not a code object"), (7, 3, "not for amdgcn"), (8, 1, "version 3"), (48, 0x27, "unknown processor 0x27")],
)
def test_other_files_are_refused(position, value, message):
    data = bytearray(bytes(build()))
    data[position] = value
    with pytest.raises(wavesmith.Error, match=message):
        wavesmith.load(data)


def test_a_path_is_named_in_errors(tmp_path):
    (tmp_path / "cut.hsaco").write_bytes(bytes(build())[:-100])
    for path in (tmp_path / "cut.hsaco", tmp_path / "missing", tmp_path):
        with pytest.raises(wavesmith.Error, match=path.name):
            wavesmith.load(path)


@pytest.fixture(scope="module", params=["linked", "relocatable"])
def image(request):
    return bytes(build()) if request.param == "linked" else build().relocatable()


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 1 << 16), st.integers(0, 255)), min_size=1, max_size=8))
def test_a_damaged_file_gives_an_error_or_text_that_starts_as_it_should(image, damage):
    data = bytearray(image)
    for position, value in damage:
        data[position * 7919 % len(data)] = value
    try:
        code = wavesmith.load(data)
        code.location_at(0)
        text = code.assembly
    except wavesmith.Error:
        return
    assert ".amdgcn_target" in text
