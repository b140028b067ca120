"""A short run of tools/fuzz_inputs.py."""

import pytest

from fuzz_inputs import ACCEPTED, KINDS, REFUSED, try_input
from wavesmith.gcn import pipeline


@pytest.mark.parametrize("kind", KINDS)
def test_only_wavesmiths_errors_come_out(kind):
    assert {try_input(KINDS[kind], number)[1] for number in range(200)} == {ACCEPTED, REFUSED}


def test_a_crash_in_a_pass_is_a_failure(monkeypatch):
    monkeypatch.setattr(pipeline, "structurize", lambda procedure: [][0])
    assert any(try_input(KINDS["ir"], number)[1].startswith("IndexError") for number in range(20))
