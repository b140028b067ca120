"""What each generation's caches and counters need for the memory model, from the tables in LLVM's AMDGPUUsage."""

from __future__ import annotations

from typing import Final, NamedTuple

# Scopes, from the narrowest.
WAVE: Final = 0
WORKGROUP: Final = 1
AGENT: Final = 2
SYSTEM: Final = 3

Bits = dict[str, int]
CacheOperations = tuple[tuple[str, Bits], ...]


class CacheRules(NamedTuple):
    """The dictionaries are keyed by scope, or by "load", "store" and "atomic"."""

    atomic_bits: dict[str, dict[int, Bits]]
    volatile_bits: dict[str, Bits]
    nontemporal_bits: dict[str, Bits]
    write_backs: dict[int, CacheOperations]
    invalidations: dict[int, CacheOperations]
    load_counter: str
    store_counter: str
    lds_counter: str
    # From these scopes on, waves do not see each other's global accesses in order, so a release or an acquire waits.
    release_scope: int
    acquire_scope: int
    combines_volatile_and_nontemporal: bool
    image_counters: tuple[str, ...]  # Further counters of loads, which a release waits for too.
    before_volatile_store: tuple[str, ...]  # Counters to wait for.


_GLC: Final = {"glc": 1}
_L1: Final[CacheOperations] = (("buffer_wbinvl1_vol", {}),)
_SC: Final = {WORKGROUP: {"sc0": 1}, AGENT: {"sc1": 1}, SYSTEM: {"sc0": 1, "sc1": 1}}


def _gcn(agent: CacheOperations, system: CacheOperations, write_backs: dict[int, CacheOperations]) -> CacheRules:
    """The rules of GCN, where `agent` and `system` invalidate the caches for those scopes."""
    return CacheRules(
        atomic_bits={"load": {AGENT: _GLC, SYSTEM: _GLC}},
        volatile_bits={"load": _GLC},
        nontemporal_bits={"load": {"glc": 1, "slc": 1}, "store": {"glc": 1, "slc": 1}},
        write_backs=write_backs,
        invalidations={AGENT: agent, SYSTEM: system},
        load_counter="vmcnt", store_counter="vmcnt", lds_counter="lgkmcnt", release_scope=AGENT, acquire_scope=AGENT,
        combines_volatile_and_nontemporal=False, image_counters=(), before_volatile_store=(),
    )  # fmt: skip


_GCN1: Final = _gcn((("buffer_wbinvl1", {}),), (("buffer_wbinvl1", {}),), write_backs={})
_GCN2: Final = _gcn(_L1, _L1, write_backs={})
_CDNA2: Final = _gcn(_L1, (("buffer_invl2", {}), *_L1), write_backs={SYSTEM: (("buffer_wbl2", {}),)})
_CDNA3: Final = CacheRules(
    atomic_bits={"load": _SC, "store": _SC, "atomic": {SYSTEM: {"sc1": 1}}},
    volatile_bits={"load": _SC[SYSTEM], "store": _SC[SYSTEM]},
    nontemporal_bits={"load": {"nt": 1}, "store": {"nt": 1}},
    write_backs={scope: (("buffer_wbl2", _SC[scope]),) for scope in (AGENT, SYSTEM)},
    invalidations={scope: (("buffer_inv", _SC[scope]),) for scope in (AGENT, SYSTEM)},
    load_counter="vmcnt", store_counter="vmcnt", lds_counter="lgkmcnt", release_scope=AGENT, acquire_scope=AGENT,
    combines_volatile_and_nontemporal=False, image_counters=(), before_volatile_store=(),
)  # fmt: skip


def _split_groups(rules: CacheRules, load_bits: Bits, invalidation: CacheOperations) -> CacheRules:
    """The rules with tgsplit, where a work-group spans compute units, each with its own first-level cache."""
    return rules._replace(
        atomic_bits=rules.atomic_bits | {"load": rules.atomic_bits["load"] | {WORKGROUP: load_bits}},
        invalidations=rules.invalidations | {WORKGROUP: invalidation},
        release_scope=WORKGROUP,
        acquire_scope=WORKGROUP,
    )


def _incoherent_scopes(cu_mode: bool) -> range:
    """The scopes that span first-level caches. In WGP mode a work-group does, since it has two compute units."""
    return range(AGENT if cu_mode else WORKGROUP, SYSTEM + 1)


def _rdna(cu_mode: bool, far_load: Bits, volatile: dict[str, Bits], nontemporal: dict[str, Bits]) -> CacheRules:
    """The rules of RDNA1 to RDNA3, where `far_load` takes a load past the shader array's cache."""
    scopes = _incoherent_scopes(cu_mode)
    first_level: CacheOperations = (("buffer_gl0_inv", {}),)
    both_levels: CacheOperations = (("buffer_gl1_inv", {}), *first_level)
    return CacheRules(
        atomic_bits={"load": {scope: _GLC if scope == WORKGROUP else far_load for scope in scopes}},
        volatile_bits=volatile, nontemporal_bits=nontemporal, write_backs={},
        invalidations={scope: first_level if scope == WORKGROUP else both_levels for scope in scopes},
        load_counter="vmcnt", store_counter="vscnt", lds_counter="lgkmcnt",
        release_scope=WORKGROUP, acquire_scope=scopes[0],
        combines_volatile_and_nontemporal=False, image_counters=(), before_volatile_store=(),
    )  # fmt: skip


def _rdna1(cu_mode: bool) -> CacheRules:
    """The rules where loads need dlc to pass the shader array's cache. Stores always pass it, and must not have it."""
    far_load = {"glc": 1, "dlc": 1}
    return _rdna(cu_mode, far_load, {"load": far_load}, {"load": {"slc": 1}, "store": {"glc": 1, "slc": 1}})


def _rdna3(cu_mode: bool) -> CacheRules:
    volatile = {"load": {"glc": 1, "dlc": 1}, "store": {"dlc": 1}}
    return _rdna(cu_mode, _GLC, volatile, {"load": {"slc": 1, "dlc": 1}, "store": {"glc": 1, "slc": 1, "dlc": 1}})


def _rdna4(cu_mode: bool) -> CacheRules:
    # The hardware's scopes (CU, SE, DEV, SYS) are numbered as those above are.
    bits = {scope: {"scope": scope} for scope in _incoherent_scopes(cu_mode)}
    return CacheRules(
        atomic_bits={"load": bits, "store": bits, "atomic": bits},
        volatile_bits={"load": bits[SYSTEM], "store": bits[SYSTEM]},
        nontemporal_bits={"load": {"th": 1}, "store": {"th": 1}},
        write_backs={SYSTEM: (("global_wb", bits[SYSTEM]),)},
        invalidations={scope: (("global_inv", bits[scope]),) for scope in bits},
        load_counter="loadcnt", store_counter="storecnt", lds_counter="dscnt",
        release_scope=WORKGROUP, acquire_scope=min(bits),
        combines_volatile_and_nontemporal=True,
        image_counters=("samplecnt", "bvhcnt"),
        before_volatile_store=("loadcnt", "samplecnt", "bvhcnt", "kmcnt", "storecnt"),
    )  # fmt: skip


# In the default mode, and in the other one, which is tgsplit on CDNA and CU mode on RDNA.
GCN1: Final = _GCN1, _GCN1
GCN2: Final = _GCN2, _GCN2
CDNA2: Final = _CDNA2, _split_groups(_CDNA2, _GLC, _L1)
CDNA3: Final = _CDNA3, _split_groups(_CDNA3, _SC[WORKGROUP], (("buffer_inv", _SC[WORKGROUP]),))
RDNA1: Final = _rdna1(cu_mode=False), _rdna1(cu_mode=True)
RDNA3: Final = _rdna3(cu_mode=False), _rdna3(cu_mode=True)
RDNA4: Final = _rdna4(cu_mode=False), _rdna4(cu_mode=True)
