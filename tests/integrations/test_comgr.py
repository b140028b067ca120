"""AMD's own reader, which the HIP runtime uses, gets from a code object what wavesmith put there."""

import ctypes
from ctypes import byref, c_int, c_size_t, c_uint64

import pytest

import wavesmith
from support.paths import EXAMPLES

RELOCATABLE, EXECUTABLE = 7, 8  # amd_comgr_data_kind_t
MAP, LIST = 2, 3  # amd_comgr_metadata_kind_t
VISITOR = ctypes.CFUNCTYPE(c_int, c_uint64, c_uint64, ctypes.c_void_p)


class Comgr:
    def __init__(self):
        self.library = ctypes.CDLL("libamd_comgr.so.2")

    def call(self, name, *arguments):
        assert getattr(self.library, f"amd_comgr_{name}")(*arguments) == 0, name

    def get(self, kind, name, *arguments):
        self.call(name, *arguments, byref(result := kind()))
        return result

    def text(self, name, handle):
        self.call(name, handle, byref(size := c_size_t()), None)
        self.call(name, handle, byref(size), text := ctypes.create_string_buffer(size.value))
        return text.value.decode()

    def open(self, kind, image):
        data = self.get(c_uint64, "create_data", kind)
        self.call("set_data", data, c_size_t(len(image)), image)
        return data

    def read(self, node):
        kind = self.get(c_int, "get_metadata_kind", node).value
        if kind == LIST:
            indices = range(self.get(c_size_t, "get_metadata_list_size", node).value)
            return [self.read(self.get(c_uint64, "index_list_metadata", node, c_size_t(at))) for at in indices]
        if kind != MAP:
            return self.text("get_metadata_string", node)
        entries = {}

        def visit(key, value, _):
            entries[self.read(c_uint64(key))] = self.read(c_uint64(value))
            return 0

        self.call("iterate_map_metadata", node, VISITOR(visit), None)
        return entries


def as_strings(node):
    if isinstance(node, dict):
        return {key: as_strings(value) for key, value in node.items()}
    return list(map(as_strings, node)) if isinstance(node, list) else str(int(node) if node in (True, False) else node)


@pytest.mark.parametrize("version", [4, 5, 6])
@pytest.mark.parametrize("mcpu", ["gfx90a:xnack-", "gfx942", "gfx1100", "gfx1201"])
def test_metadata(mcpu, version):
    code, comgr = wavesmith.compile(EXAMPLES / "reduce.ll", mcpu=mcpu, code_object_version=version), Comgr()
    for kind, image in ((EXECUTABLE, bytes(code)), (RELOCATABLE, code.relocatable())):
        metadata = comgr.read(comgr.get(c_uint64, "get_data_metadata", comgr.open(kind, image)))
        assert metadata == as_strings(code.metadata)
        assert metadata["amdhsa.target"] == f"amdgcn-amd-amdhsa--{mcpu}"
        assert metadata["amdhsa.kernels"][0][".symbol"] == "reduce.kd"


def test_the_target_id_in_the_header():
    """This release of comgr knows no later processor."""
    code, comgr = (
        wavesmith.compile(EXAMPLES / "saxpy.ll", mcpu="gfx90a:sramecc+:xnack-", code_object_version=4),
        Comgr(),
    )
    name = comgr.text("get_data_isa_name", comgr.open(EXECUTABLE, bytes(code)))
    assert name == "amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-"
