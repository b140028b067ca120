"""R600 objects against LLVM: its shaders run here, and it reads wavesmith's files."""

import numpy as np
import pytest

import wavesmith
from support.paths import SAMPLES
from tools import llvm_tools
from tools.check.r600_encodings import compare, llc
from wavesmith.isa.r600.processors import CHIPS

SAMPLE = SAMPLES / "r600.ll"


def build(compiler, mcpu):
    return (
        wavesmith.load(llc(SAMPLE, mcpu, "-filetype=obj"))
        if compiler == "llvm"
        else wavesmith.compile(SAMPLE, mcpu=mcpu)
    )


@pytest.mark.parametrize("mcpu", CHIPS)
def test_every_chip_decodes_as_llc_lists_it(mcpu):
    code = build("llvm", mcpu)
    assert code.target.processor.name == mcpu
    count, differences = compare(code.file, llc(SAMPLE, mcpu, "-show-mc-encoding").decode())
    assert count > 30 and not differences


@pytest.mark.parametrize("mcpu", ["r600", "rs880", "rv770", "cedar", "cypress", "cayman"])
@pytest.mark.parametrize("compiler", ["llvm", "wavesmith"])
def test_shaders(compiler, mcpu):
    code, vectors = build(compiler, mcpu), np.arange(128, dtype=np.float32).reshape(32, 4)
    points, normals = np.float32([[0.2, 0, 0, 0.5], [0.7, 0, 0, 0.5], [0.7, 0, 0, 0]]), np.float32([1, 2, -1])
    run = wavesmith.emulate_shader(
        code, "shadow", [points, np.outer(normals, np.float32([1, 0, 0, 1]))], constants={1: vectors},
        textures={0: wavesmith.Image(np.float32([[0.25, 0.75]]))}, samplers={0: wavesmith.Sampler(compare="<")},
    )  # fmt: skip
    assert run.alive.tolist() == [True, True, False]
    assert run.exports["mrt0"][:2, :2].tolist() == [[0, 163], [1, 326]]

    directions = np.float32([[4, 1, 2, 0], [1, -4, 2, 0]])
    exports = wavesmith.emulate_shader(code, "halve", [np.int32([1, 9]), directions], constants={1: vectors}).exports
    assert exports["pos0"].tolist() == [[6 / 8, 5, 6, 7], [38 / 64, 37, 38, 39]]
    assert exports["param0"].tolist() == [[-1, -2, 8, 0], [-2, 1, -8, 3]]


@pytest.mark.parametrize("mcpu", ["r600", "cypress"])
def test_llvm_reads_the_object(mcpu):
    ours, theirs = build("wavesmith", mcpu), build("llvm", mcpu)
    text = llvm_tools.run_on(bytes(ours), "llvm-readelf-22", "--all").decode()
    assert all(word in text for word in ("ELF32", f", {mcpu}", ".AMDGPU.config", "shadow", "wavesmith"))
    for name, shader in theirs.shaders.items():
        assert list(ours.shaders[name].registers) == list(shader.registers)
    assert [entry.uses_kill for entry in wavesmith.load(bytes(ours)).file.entries] == [True, False]
