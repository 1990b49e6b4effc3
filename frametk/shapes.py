"""Checking that stored JSON has the form that its reader counts on, since people edit it by hand.

A shape is a type, `[shape]` for a list, `{"key": shape}` for an object with at least those keys,
`{str: shape}` for one with any keys, or a function that says whether a value will do.
"""

from typing import Any


def misfit(value: Any, shape: Any, place: str = "") -> str | None:
    """The first value that is absent or does not fit, as a path such as `/files/a/der`."""
    if isinstance(shape, list) and isinstance(value, list):
        parts = [(number, item, shape[0]) for number, item in enumerate(value)]
    elif isinstance(shape, dict) and isinstance(value, dict):
        keys: Any = dict.fromkeys(value, shape[str]) if str in shape else shape
        if absent := [key for key in keys if key not in value]:
            return f"{place}/{absent[0]}"
        parts = [(key, value[key], inner) for key, inner in keys.items()]
    else:
        fits = isinstance(value, shape) if isinstance(shape, type) else callable(shape) and shape(value)
        return None if fits else place or "/"
    return next(filter(None, (misfit(item, inner, f"{place}/{key}") for key, item, inner in parts)), None)
