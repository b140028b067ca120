"""What a release stored opens whole in every later one. support/stored_files.py wrote each release's folder."""

import json
import pickle

import numpy as np
import pytest

import wavesmith
from support.paths import ROOT
from support.stored_files import LANES, OBJECTS, OPTIONS, describe, explain

STORED = ROOT / "tests/stored"
FILES = [*OBJECTS.values(), *(f"{kind}.pickle" for kind in OBJECTS)]
# The fields of a report that follow from the input alone, however well it is compiled.
SETTLED = {"version", "processor", "wave_size", "name", "is_kernel", "lds_bytes", "group_size", "most_waves", "width"}


@pytest.fixture(params=["0.1.0"])
def release(request):
    return STORED / request.param


def open_stored(path):
    return pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else wavesmith.load(path)


def run(code, rows):
    if code.shaders:
        wavesmith.emulate_shader(code, "reverse", [wavesmith.Pointer(rows), 7, np.arange(LANES, dtype=np.int32)])
    else:
        wavesmith.emulate(code, "reverse", [rows, 7], global_size=(LANES,), local_size=(LANES,))


@pytest.mark.parametrize("name", FILES)
def test_it_says_all_that_it_said_then(release, name):
    described = json.loads((release / "descriptions.json").read_text())[name]
    code = open_stored(release / name)
    assert described["lines"]
    assert bool(described["warnings"]) == name.endswith(".pickle")
    assert describe(code) == describe(pickle.loads(pickle.dumps(code))) == described


@pytest.mark.parametrize("name", FILES)
def test_it_runs(release, name):
    rows = np.arange(LANES * 32, dtype=np.int32).reshape(LANES, 32)
    expected = rows[:, ::-1].copy()
    expected[:, 0] += 7
    run(open_stored(release / name), rows)
    np.testing.assert_array_equal(rows, expected)


@pytest.mark.parametrize("name", FILES)
def test_a_fault_names_its_source_line(release, name):
    with pytest.raises(wavesmith.KernelFault, match=r"^reverse\.cl:4:3: "):
        run(open_stored(release / name), np.zeros(32, np.int32))


@pytest.mark.parametrize("kind", OBJECTS)
def test_a_pickle_gives_back_its_object(release, kind):
    assert bytes(open_stored(release / f"{kind}.pickle")) == (release / OBJECTS[kind]).read_bytes()


def leaves(value, path=()):
    """Each number, string, boolean and null in a JSON document, with the keys that lead to it."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, (*path, key))
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, path)
    else:
        yield path, value


def types_of(report):
    return {(path, type(value)) for path, value in leaves(report)}


def facts_of(report):
    return {(path, value) for path, value in leaves(report) if path[-1] in SETTLED}


@pytest.mark.parametrize("kind", OBJECTS)
def test_a_report_keeps_its_keys_and_their_meaning(release, kind):
    stored, report = json.loads((release / f"{kind}.explain.json").read_text()), json.loads(explain(STORED, kind))
    assert types_of(stored) <= types_of(report)
    assert facts_of(stored) <= facts_of(report)

    # The counts change as the compiler improves, so each report is held to the code that it was made with.
    new_code = wavesmith.compile((STORED / f"{kind}.ll").read_text(), **OPTIONS[kind])
    for document, code in ((stored, wavesmith.load(release / OBJECTS[kind])), (report, new_code)):
        (function,) = document["functions"]
        assert (function["location"]["file"], function["location"]["line"]) == ("reverse.cl", 2)
        assert "spill" in [finding["kind"] for finding in function["findings"]]
        if kernel := code.kernels.get("reverse"):
            for count in ("vgprs", "agprs", "sgprs", "scratch_bytes"):
                assert function[count] == getattr(kernel, count), count
            assert function["profile"]["executed"] == sum(line["executed"] for line in function["profile"]["lines"])
