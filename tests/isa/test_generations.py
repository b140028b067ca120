import copy
import pickle
import re
from pathlib import Path

import pytest

import wavesmith
from wavesmith.isa import errata
from wavesmith.isa.generations import facts
from wavesmith.isa.generations.rdna import RDNA4
from wavesmith.isa.hazards import hazards_of
from wavesmith.isa.layouts import layouts_of
from wavesmith.isa.processors import ALL_PROCESSORS, GENERATIONS, PROCESSORS, Processor, for_every_generation

PARTS = [part for part in vars(RDNA4).values() if isinstance(part, facts.Record)]


@pytest.mark.parametrize("record", [RDNA4, *PARTS], ids=lambda record: type(record).__name__)
def test_every_fact_must_be_stated(record):
    for fact in vars(record):
        with pytest.raises(TypeError, match=f"{fact} is missing"):
            type(record)(**{name: value for name, value in vars(record).items() if name != fact})


def test_an_unknown_fact_is_refused():
    with pytest.raises(TypeError, match="has_wings is unknown"):
        facts.Memory(**vars(RDNA4.memory), has_wings=True)
    with pytest.raises(TypeError, match="gfx1299 states has_wings"):
        Processor("gfx1299", 0xFF, RDNA4, "gfx1200", has_wings=True)


def test_a_record_cannot_be_changed():
    with pytest.raises(AttributeError, match="cannot be changed"):
        PROCESSORS["gfx1201"].sgprs = 1


def test_a_processor_has_every_part_and_no_two_parts_share_a_fact():
    assert set(Processor.__bases__) == {type(part) for part in PARTS}
    names = [name for part in PARTS for name in vars(part)]
    assert len(set(names)) == len(names)


def test_a_generation_that_a_table_lacks_gets_no_other_answer():
    with pytest.raises(LookupError, match="no entry for RDNA4"):
        for_every_generation({generation: () for generation in GENERATIONS if generation is not RDNA4})
    unknown = facts.Generation(**vars(RDNA4) | {"name": "RDNA9"})
    with pytest.raises(KeyError):
        layouts_of(unknown)
    with pytest.raises(KeyError):
        hazards_of(Processor("gfx1900", 0xFF, unknown, "gfx1200"))


def test_every_generation_has_been_entered_in_the_errata():
    named = {place for erratum in errata.ERRATA for place in erratum.confirmed_on + erratum.precaution_on}
    assert [generation.name for generation in GENERATIONS if generation not in named] == []


def test_no_code_decides_by_a_name_or_a_generation():
    owner = r"(processor\.(model\.)?(name|family|marketing_name)|\.generation(\.name)?)"
    decision = re.compile(rf"{owner}( (==|!=|is|in|not in) [\"(A-Z_]|\.startswith|\[)")
    sources = Path(wavesmith.__file__).parent.rglob("*.py")
    lines = [line for path in sources for line in path.read_text(encoding="utf-8").splitlines()]
    assert decision.search('if processor.family == "gfx942":')
    assert [line for line in lines if decision.search(line)] == []


def test_a_copy_of_a_processor_is_that_processor():
    for processor in ALL_PROCESSORS.values():
        assert pickle.loads(pickle.dumps(processor)) is copy.deepcopy(processor) is processor
