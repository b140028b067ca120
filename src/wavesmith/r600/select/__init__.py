"""From lowered IR to machine IR."""
