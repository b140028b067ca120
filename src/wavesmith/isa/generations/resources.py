"""The fields of image and sampler descriptors (the manuals' "Image Resource" and "Image Sampler")."""

from typing import Final, TypeAlias

BitFields: TypeAlias = dict[str, tuple[int, int]]  # The lowest bit and the width of each.

GCN1_IMAGE: Final[BitFields] = {
    "address": (0, 40), "min_lod": (40, 12), "format": (52, 10), "width": (64, 14), "height": (78, 14),
    "swizzle": (96, 12), "first_level": (108, 4), "last_level": (112, 4), "tiling_index": (116, 5), "type": (124, 4),
    "depth": (128, 13), "pitch": (141, 14), "first_layer": (160, 13), "last_layer": (173, 13),
}  # fmt: skip
GCN5_IMAGE: Final[BitFields] = {name: place for name, place in GCN1_IMAGE.items() if name != "tiling_index"} | {
    "tiling": (116, 5), "pitch": (141, 16), "last_layer": (128, 13), "max_mip": (188, 4),
}  # fmt: skip
RDNA1_IMAGE: Final[BitFields] = GCN5_IMAGE | {
    "format": (52, 9), "width": (62, 14), "resource_level": (95, 1), "pitch": (128, 14), "first_layer": (144, 13),
    "max_mip": (164, 4),
}  # fmt: skip
RDNA3_IMAGE: Final[BitFields] = RDNA1_IMAGE | {
    "max_mip": (48, 4), "format": (52, 8), "resource_level": (95, 0), "min_lod": (187, 12),
}  # fmt: skip
RDNA4_IMAGE: Final[BitFields] = RDNA3_IMAGE | {
    "max_mip": (44, 5), "format": (49, 8), "first_level": (57, 5), "width": (62, 16), "height": (78, 16),
    "last_level": (111, 5), "depth": (128, 14), "pitch": (128, 16), "min_lod": (186, 13),
}  # fmt: skip
GCN1_SAMPLER: Final[BitFields] = {
    "address_x": (0, 3), "address_y": (3, 3), "address_z": (6, 3), "compare": (12, 3), "unnormalized": (15, 1),
    "truncates": (27, 1), "has_seams": (28, 1), "reduction": (29, 2), "min_lod": (32, 12), "max_lod": (44, 12),
    "lod_bias": (64, 14), "mag_filter": (84, 2), "min_filter": (86, 2), "z_filter": (88, 2), "mip_filter": (90, 2),
    "border_index": (96, 12), "border": (126, 2),
}  # fmt: skip
RDNA4_SAMPLER: Final[BitFields] = GCN1_SAMPLER | {"min_lod": (32, 13), "max_lod": (45, 13), "border_index": (114, 12)}
