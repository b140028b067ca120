"""llc-22's code for the scaled matrix intrinsics gives NumPy's answers on the emulator, and has our instructions."""

import re
from collections import Counter

import pytest

import wavesmith
from support.scaled_products import EVERY_PAIR, EVERY_SCALE, check_side_by_side, side_by_side
from tools.llvm_tools import link, llc


def products_in(code):
    """Each with only the size of each register."""
    lines = "\n".join(re.findall("v_mfma.*", code.assembly))
    lines = re.sub(r"\b[va]\[(\d+):(\d+)\]", lambda match: f"r{int(match[2]) - int(match[1]) + 1}", lines)
    return Counter(re.sub(r"\bv\d+\b", "v", lines).splitlines())


@pytest.mark.parametrize("size", [16, 32])
def test_every_pair_of_formats_and_every_kind_of_scale(size, tmp_path):
    products, source = EVERY_PAIR + EVERY_SCALE, tmp_path / "products.ll"
    source.write_text(side_by_side(size, products))
    theirs = wavesmith.load(link(llc(source, "gfx950")))
    check_side_by_side(theirs, size, products)
    assert products_in(theirs).total() == len(products)
    assert products_in(wavesmith.compile(source, mcpu="gfx950")) == products_in(theirs)
