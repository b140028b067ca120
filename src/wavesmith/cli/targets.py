"""`wavesmith targets`."""

from __future__ import annotations

import click

from wavesmith.isa.processors import ALL_PROCESSORS, Processor
from wavesmith.isa.r600.occupancy import MAX_WAVES, SIMD_GPRS
from wavesmith.isa.r600.processors import CHIPS


@click.command("targets")
def command() -> None:
    """List the processors and what each has."""
    from rich.console import Console
    from rich.table import Table

    table = Table("processor", "family", "wave size", "waves/SIMD", "VGPRs/SIMD", "LDS", "features", box=None)
    for processor in ALL_PROCESSORS.values():
        table.add_row(
            processor.name,
            processor.marketing_name,
            ", ".join(map(str, processor.wave_sizes)),
            str(processor.max_waves),
            str(processor.simd_vgprs),
            f"{processor.lds_bytes >> 10} KiB",
            " ".join(_features(processor)),
        )
    for chip in CHIPS.values():
        features = ["vliw5" if chip.has_trans_slot else "vliw4", *["fma"] * chip.has_fma]
        features += ["shaders-only"] * (not chip.has_compute)
        lds = f"{chip.lds_bytes >> 10} KiB"
        sizes = map(str, (chip.wave_size, MAX_WAVES, SIMD_GPRS))
        table.add_row(chip.name, chip.marketing_name, *sizes, lds, " ".join(features))
    Console(width=200).print(table)  # At any width, each processor stays on one line.


def _features(processor: Processor) -> list[str]:
    features = {
        "images": processor.has_images,
        "agprs": processor.has_agprs,
        "xnack": processor.has_xnack,
        "sramecc": processor.has_sramecc,
        "kernarg-preload": processor.has_kernarg_preload,
        "wgp-mode": processor.has_wgp_mode,
    }
    return [name for name, is_present in features.items() if is_present]
