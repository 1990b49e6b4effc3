"""Checking settings and stored JSON against their types, with messages for people who edit them by hand."""

import dataclasses
import difflib
import functools
import json
from collections.abc import Iterable
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from frametk.errors import UserError

_EXPECTED = {
    **dict.fromkeys(("bool_type", "bool_parsing"), "true or false"),
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "a whole number"),
    **dict.fromkeys(("float_type", "float_parsing", "finite_number"), "a number"),
    **dict.fromkeys(("dict_type", "dataclass_type"), "an object"),
    "string_type": "a text",
    "path_type": "a path",
    "list_type": "a list",
}


@functools.cache
def _adapter(hint: Any) -> TypeAdapter[Any]:
    # Inside a tuple, since pydantic takes no config for a bare dataclass.
    config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)
    return TypeAdapter(tuple[hint], config=config)


def _place(error: ErrorDetails, root: str) -> str:
    """A field such as `from_` stands for the key `from`."""
    keys = (f"[{key}]" if isinstance(key, int) else f".{key}" for key in error["loc"][1:])
    return (root + "".join(keys).replace(".from_", ".from")).removeprefix("." * (not root))


def _is_unknown(error: ErrorDetails) -> bool:
    return error["type"].startswith(("unexpected", "extra"))


def _message(error: ErrorDetails, root: str) -> str:
    """A ValueError says what the value must be, or is a whole sentence in which PLACE stands for the key."""
    place = _place(error, root)
    if error["type"].startswith("missing"):
        return f"{place} is missing. Add it."
    if _is_unknown(error):
        return f"{place} is not a known key. Remove or correct it."
    expected = _EXPECTED.get(error["type"]) or error["msg"].removeprefix("Value error, ")
    if "PLACE" in expected:
        return expected.replace("PLACE", place)
    return f"{place} is {error['input']!r:.60}, but must be {expected.removeprefix('Input should be ')}. Correct it."


def unknown_setting(key: str, known: Iterable[str]) -> UserError:
    nearest = difflib.get_close_matches(key, list(known), n=1, cutoff=0)
    return UserError(f"Unknown setting '{key}'." + "".join(f" Did you mean '{own}'?" for own in nearest))


def checked(value: Any, hint: Any, place: str) -> Any:
    """Plain dictionaries, lists and numbers as the type `hint`, whose `Annotated` limits they must keep."""
    # As JSON, where strict checking lets an object become a dataclass but never "0.7" a number.
    text = json.dumps([value], default=lambda other: other.item() if hasattr(other, "item") else str(other))
    try:
        return _adapter(hint).validate_json(text, strict=True)[0]
    except ValidationError as error:
        raise UserError(_message(error.errors()[0], place)) from None


@functools.cache
def _fields_after(cls: Any, first: int) -> type:
    fields = dataclasses.fields(cls)[first:]
    return dataclasses.make_dataclass(
        cls.__name__, [(own.name, own.type, dataclasses.field(default=own.default)) for own in fields]
    )


def built(cls: Any, *leading: Any, stored: Any, place: str) -> Any:
    """A dataclass whose first fields are `leading`, such as a network, and whose others are checked from JSON."""
    return cls(*leading, **vars(checked(stored, _fields_after(cls, len(leading)), place)))


def checked_settings(value: Any, hint: Any, known: Iterable[str]) -> Any:
    """The same for YAML, where a name may look like a number. `known` are the dotted keys to suggest."""
    try:
        return _adapter(hint).validate_python([value])[0]
    except ValidationError as error:
        first = max(error.errors(), key=_is_unknown)  # a mistyped key also leaves the right one missing
        raise (
            unknown_setting(_place(first, ""), known)
            if _is_unknown(first)
            else UserError(_message(first, ""))
        ) from None
