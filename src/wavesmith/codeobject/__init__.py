"""Code objects: their in-memory form, kernel descriptors and metadata, and writing, linking and loading ELF."""
