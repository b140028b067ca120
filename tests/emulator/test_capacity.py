"""A work-group runs only if the hardware could hold it."""

import pytest

import wavesmith
from support.emulating import build, launch
from wavesmith import Error
from wavesmith.codeobject.assembly.assembler import assemble


def run(mcpu, work_items, wave_size=None, **directives):
    text = build("", mcpu, (), wave_size, **directives).assembly
    code = wavesmith.CodeObject(assemble(text.replace("workgroup_size: 512", "workgroup_size: 1024"), "test.s"))
    return launch(code, size=work_items)


@pytest.mark.parametrize(
    ("mcpu", "work_items", "settings", "most"),
    [
        ("gfx600", 1024, {}, 64),
        ("gfx908", 513, {}, 84),
        ("gfx942", 1024, {}, 128),
        ("gfx942", 512, {}, 256),
        ("gfx1030", 1024, {}, 128),
        ("gfx1030", 1024, {"workgroup_processor_mode": 0}, 64),
        ("gfx1030", 1024, {"wave_size": 64}, 128),
        ("gfx1100", 1024, {}, 192),
        ("gfx1100", 768, {}, 240),
        ("gfx1102", 1024, {}, 128),
        ("gfx1201", 1024, {"wave_size": 64, "workgroup_processor_mode": 0}, 96),
    ],
)
def test_the_waves_on_a_simd_share_its_vgprs(mcpu, work_items, settings, most):
    assert run(mcpu, work_items, next_free_vgpr=most, **settings).instructions
    with pytest.raises(Error, match=f"in a work-group of {work_items} on {mcpu} a wave can have {most}"):
        run(mcpu, work_items, next_free_vgpr=most + 1, **settings)


@pytest.mark.parametrize(
    ("mcpu", "wave_size", "most"), [("gfx942", 64, 131056), ("gfx1100", 32, 262136), ("gfx1201", 64, 1048572)]
)
def test_scratch_is_limited_for_each_wave(mcpu, wave_size, most):
    assert run(mcpu, 1, wave_size, enable_private_segment=1, private_segment_fixed_size=most).instructions
    for sizes in (
        {"private_segment_fixed_size": most + 1},
        {"private_segment_fixed_size": most, "uses_dynamic_stack": 1},
    ):
        with pytest.raises(Error, match=f"scratch memory, but {mcpu} has {most} for a work-item"):
            run(mcpu, 1, wave_size, enable_private_segment=1, **sizes)


def test_a_descriptor_cannot_ask_for_more_sgprs_than_a_wave_has():
    code = build("", "gfx900", ())
    code.kernels["test"].descriptor.sgpr_blocks = 15
    with pytest.raises(Error, match="allocates 128 SGPRs, but a wave can have 112"):
        launch(code)
