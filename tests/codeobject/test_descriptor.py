import pytest

from wavesmith.codeobject.descriptor import KernelDescriptor, fields_of
from wavesmith.errors import Error
from wavesmith.isa.processors import PROCESSORS


def test_every_attribute_has_a_place():
    assert set(KernelDescriptor.__annotations__) == {
        field.name for each in PROCESSORS.values() for field in fields_of(each)
    }


@pytest.mark.parametrize("mcpu", PROCESSORS)
def test_fields_do_not_overlap(mcpu):
    processor = PROCESSORS[mcpu]
    blank = KernelDescriptor.unpack(bytes(64), processor)
    for field in fields_of(processor):
        descriptor = KernelDescriptor(**vars(blank) | {field.name: (1 << field.width) - 1})
        assert KernelDescriptor.unpack(descriptor.pack(processor), processor) == descriptor


@pytest.mark.parametrize("count", [32, -1])
def test_a_value_that_does_not_fit_is_refused(count):
    with pytest.raises(Error, match="user_sgpr_count"):
        KernelDescriptor(user_sgpr_count=count).pack(PROCESSORS["gfx942"])
