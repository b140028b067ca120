"""Each example's driver checks its own result against NumPy, and says so only when it matches."""

import pytest
from PIL import Image

from support.examples import run_example


@pytest.mark.parametrize("mcpu", ["gfx1100", "gfx942"])
@pytest.mark.parametrize("name", ["saxpy", "reduce", "matmul", "autotune"])
def test_example_matches_numpy(name, mcpu, tmp_path):
    assert "NumPy's" in run_example(name, "--mcpu", mcpu, cwd=tmp_path)


@pytest.mark.parametrize("mcpu", ["gfx1100", "gfx942"])
def test_mandelbrot_saves_a_picture_of_the_set(mcpu, tmp_path):
    run_example("mandelbrot", "--mcpu", mcpu, cwd=tmp_path)
    with Image.open(tmp_path / "mandelbrot.png") as picture:
        origin, corner = picture.getpixel((352, 192)), picture.getpixel((0, 0))
    assert origin == (0, 0, 0)
    assert corner != (0, 0, 0)
