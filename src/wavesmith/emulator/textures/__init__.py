"""Images and samplers. Only `descriptors` knows a processor; the rest serves every texture unit."""
