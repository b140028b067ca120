"""The R600 family's objects: 32-bit ELF files, which a driver loads as they are."""
