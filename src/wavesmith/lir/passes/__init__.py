"""The passes and analyses on the lowered IR that the back ends share."""
