"""Shaders with what they must do. Each case takes a function that compiles IR, so that any compiler can be judged."""

from support.shader_cases import conventions, data_shares, exports, helpers, interpolation
from support.shader_cases.support import CASES

__all__ = ["CASES", "conventions", "data_shares", "exports", "helpers", "interpolation"]
