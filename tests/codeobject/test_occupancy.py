import pytest

from wavesmith.isa import errata, occupancy
from wavesmith.isa.processors import PROCESSORS, Target

TARGETS = [Target(processor, size) for processor in PROCESSORS.values() for size in processor.wave_sizes]


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: f"{target.processor.name}-wave{target.wave_size}")
def test_each_budget_is_the_most_that_fits(target):
    for waves in range(2, target.processor.max_waves + 1):
        vgprs = occupancy.vgpr_budget(target, waves)
        assert occupancy.waves_for_vgprs(target, vgprs) >= waves
        assert vgprs == occupancy.vgpr_budget(target, 1) or occupancy.waves_for_vgprs(target, vgprs + 1) < waves

        sgprs = occupancy.total_sgprs(target, occupancy.sgpr_budget(target, waves), uses_flat_scratch=True)
        if errata.FIXED_SGPR_COUNT.affects(target.processor):
            assert sgprs == target.processor.sgpr_limit
        else:
            assert occupancy.waves_for_sgprs(target, sgprs) >= waves
            assert sgprs == target.processor.sgpr_limit or occupancy.waves_for_sgprs(target, sgprs + 1) < waves

        lds = occupancy.lds_budget(target, waves, 256)
        assert occupancy.waves_for_groups(target, lds, 256) >= waves
        more = lds + target.processor.lds_bytes // 128
        assert lds == target.processor.lds_bytes or occupancy.waves_for_groups(target, more, 256) < waves


@pytest.mark.parametrize(
    ("mcpu", "wave_size", "vgprs"),
    [("gfx908", 64, 64), ("gfx942", 64, 128), ("gfx1100", 32, 192), ("gfx1103", 64, 128)],
)
def test_the_largest_work_group_limits_the_vgprs(mcpu, wave_size, vgprs):
    target = Target(PROCESSORS[mcpu], wave_size)
    assert occupancy.vgpr_budget(target, occupancy.min_waves(target, 1024)) == vgprs
