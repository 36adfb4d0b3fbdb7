"""Reads a number out of bytes."""

import numpy as np

from gwastool.core.arrays import Bytes
from gwastool.core.compiling.jit import inlined

_PLUS, _COMMA, _MINUS, _POINT, _ZERO, _NINE, _E = b"+,-.09e"
_TENTHS = 10.0 ** -np.arange(19)


@inlined
def number_at(text: Bytes, at: int, decimal_comma: bool) -> tuple[float, int]:
    """The number and where it ends. NaN if there is no digit."""
    negative = text[at] == _MINUS
    at += negative or text[at] == _PLUS
    whole, start, decimals, fraction = 0.0, at, 0, 0
    while _ZERO <= text[np.uint64(at)] <= _NINE:
        whole, at = 10 * whole + (text[np.uint64(at)] - _ZERO), at + 1
    if text[at] == _POINT or (decimal_comma and text[at] == _COMMA):
        start, at = start + 1, at + 1
        while _ZERO <= text[np.uint64(at)] <= _NINE:
            if decimals < len(_TENTHS) - 1:
                fraction, decimals = 10 * fraction + (text[np.uint64(at)] - _ZERO), decimals + 1
            at += 1
    if at == start:
        return np.nan, at
    value = whole + fraction * _TENTHS[decimals]
    if text[at] | 32 == _E:
        small, end, power = text[at + 1] == _MINUS, at + 1, 0.0
        end += small or text[end] == _PLUS
        while _ZERO <= text[end] <= _NINE:
            power, end = 10 * power + (text[end] - _ZERO), end + 1
            at = end
        value *= 10.0 ** (-power if small else power)
    return (-value if negative else value), at
