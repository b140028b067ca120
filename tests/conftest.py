import inspect
import shutil

import pytest

from support.paths import ROOT


@pytest.fixture
def monkeypatch(monkeypatch):
    """What mypyc has compiled binds its names early, so a test that plants a fault there needs the plain source."""
    set_attribute = monkeypatch.setattr

    def set_or_skip(target, *arguments, **options):
        module = inspect.getmodule(target)
        if module is not None and module.__name__.startswith("wavesmith.") and not module.__file__.endswith(".py"):
            pytest.skip(f"{module.__name__} is compiled, and cannot be patched")
        set_attribute(target, *arguments, **options)

    monkeypatch.setattr = set_or_skip
    return monkeypatch


@pytest.fixture
def samples(tmp_path, monkeypatch):
    """Work in a new folder that holds saxpy.ll, reduce.ll and lookup.s."""
    for source in ("examples/saxpy.ll", "examples/reduce.ll", "tests/codeobject/samples/lookup.s"):
        shutil.copy(ROOT / source, tmp_path)
    monkeypatch.chdir(tmp_path)
