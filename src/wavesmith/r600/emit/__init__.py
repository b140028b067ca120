"""From machine IR to the hardware's program."""
