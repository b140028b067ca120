"""Write docs/errata.md from the table in wavesmith.isa.errata.

usage: python -m tools.build.errata_page
"""

from __future__ import annotations

import argparse
import re
from pathlib import Path

from wavesmith.isa import errata
from wavesmith.isa.errata import Erratum
from wavesmith.isa.hazards import hazards_of, rdna
from wavesmith.isa.hazards.forms import FORM_ERRATA
from wavesmith.isa.processors import PROCESSORS

PAGE = Path(__file__).parents[2] / "docs/errata.md"
INTRODUCTION = """\
# Errata

An erratum is a fault of the hardware, or a rule of it that AMD's manuals or llc-22 miss. The compiler avoids every one
on this page. Inline assembly gets the cures that can be inserted, and is otherwise left as it was written.

To learn whether code from another compiler is affected, run `wavesmith check` on it. A finding names the erratum and
its source:

```
$ wavesmith check attention.hsaco
attention.hsaco: hazard: overwriting the data of a wide store; it needs 1 more wait state
  after attention+0x1a40 (address 0x3340): buffer_store_dwordx4 v[0:3], v8, s[4:7], s2 offen
     at attention+0x1a48 (address 0x3348): v_pk_mul_f32 v[0:1], v[4:5], v[6:7]
  erratum store-data-with-scalar-offset: https://github.com/llvm/llvm-project/pull/197267
```

An erratum is **confirmed** where it was reproduced on a GPU, where LLVM or Mesa work around it as a known fault, or
where a manual states it and nothing speaks against that. Where sources disagree, or a fix is only proposed, it is a
**precaution**, which `check` reports only with `--precautions`. All of this is from the sources below: wavesmith's
code has not run on a GPU.

The emulator faults on a confirmed erratum too, with these exceptions:

- `packed-floats-beside-matrices` and `lane-mask-write`, since meeting them is no proof that a launch goes wrong;
- `vopd-source-parity`, where an `s_delay_alu` or other work holds the pair up until the result is there;
- those of parameter loads, of `ds_append` and of the message that frees VGPRs, which would slow every launch.

This page is made by `tools/build/errata_page.py` from `src/wavesmith/isa/errata.py`.
[support.md](support.md#processors) says which processors each generation has.
"""
_WITH_OWN_TRACKERS = (
    errata.VOPD_SOURCE_PARITY,
    errata.PARTIAL_FORWARDING,
    errata.LANE_MASK_WRITE,
    errata.SGPR_READ_BY_VALU,
    errata.POINT_SAMPLE_ORDER,
)


def seen_by_check() -> list[Erratum]:
    rows = [row for processor in PROCESSORS.values() for row in hazards_of(processor)] + [rdna.SPLIT_COUNTER_UPDATE]
    seen = {*FORM_ERRATA, *_WITH_OWN_TRACKERS, *(row.erratum for row in rows)}
    return [erratum for erratum in errata.ERRATA if erratum in seen]


def _with_code_spans(text: str) -> str:
    return re.sub(r"(?<![\w/.-])(\w+_[\w.]*\w(\(0\))?|\w+cnt\(0\))", r"`\1`", text)


def _row(erratum: Erratum) -> str:
    source = erratum.source
    if link := re.fullmatch(r"https://[^/]+/([^/]+/[^/]+)/\D+(\d+)", source):
        source = f"[{link[1]} {link[2]}]({source})"
    trigger, cure = (_with_code_spans(text) for text in (erratum.trigger, erratum.cure))
    processors = (", ".join(place.name for place in places) for places in (erratum.confirmed_on, erratum.precaution_on))
    return "| " + " | ".join((f"`{erratum.name}`", *processors, trigger, cure, source)) + " |\n"


def _table(heading: str, note: str, chosen: list[Erratum]) -> str:
    columns = "| Erratum | Confirmed on | Precaution on | Trigger | Cure | Source |\n|---|---|---|---|---|---|\n"
    return f"\n## {heading}\n\n{note}{columns}{''.join(map(_row, chosen))}"


def page_text() -> str:
    seen = seen_by_check()
    unseen = [erratum for erratum in errata.ERRATA if erratum not in seen]
    reason = "They depend on values, on the descriptor or on what the source program meant.\n\n"
    return (
        INTRODUCTION + _table("Those that check reports", "", seen) + _table("Those that it cannot see", reason, unseen)
    )


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter).parse_args()
    PAGE.write_text(page_text(), encoding="utf-8")
