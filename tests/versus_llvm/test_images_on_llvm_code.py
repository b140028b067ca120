"""LLVM's code for the image kernels gives the same results as wavesmith's must, and both pass piglit's cases."""

import pytest

import wavesmith
from support.image_kernels import CASES, Kernel
from tools import llvm_tools
from tools.check import piglit, piglit_cases
from tools.corpus import sources


@pytest.mark.parametrize(("scenario", "mcpu"), CASES.values(), ids=CASES)
def test_results_agree_with_numpy(scenario, mcpu, tmp_path):
    kernel = Kernel(mcpu, is_llvm=True)
    scenario(kernel)
    (tmp_path / "images.ll").write_text(kernel.source)
    kernel.run(wavesmith.load(llvm_tools.llc(tmp_path / "images.ll", mcpu)))


@pytest.mark.parametrize("mcpu", ["gfx803", "gfx1100"])
def test_both_compilers_pass_the_image_cases_of_piglit(mcpu, tmp_path):
    sources.DEFAULT_CACHE.mkdir(parents=True, exist_ok=True)
    context, problems = sources.Context(sources.DEFAULT_CACHE, mcpu), []
    for unit in sources.piglit(context):
        if unit.name.startswith(("image-", "sampler")):
            sources.build(unit, sources.target_flags(context, unit, None), tmp_path)
            source = tmp_path / f"{unit.name}.ll"
            for code in (wavesmith.compile(source), wavesmith.load(llvm_tools.llc(source, mcpu))):
                problems += [piglit.run_case(code, case) for case in piglit_cases.read_cases(unit.origin)]
    assert problems == [None] * 20
