"""Checking settings and stored JSON against their types, with messages for people who edit them by hand."""

import functools
import json
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from frametk.errors import UserError

_EXPECTED = {
    "bool_type": "true or false",
    "int_type": "a whole number",
    "float_type": "a number",
    "finite_number": "a number",
    "string_type": "a text",
    "path_type": "a path",
    "list_type": "a list",
    "dict_type": "an object",
    "dataclass_type": "an object",
}


@functools.cache
def _adapter(hint: Any) -> TypeAdapter[Any]:
    # Inside a tuple, since pydantic takes no config for a bare dataclass.
    return TypeAdapter(tuple[hint], config=ConfigDict(extra="forbid", allow_inf_nan=False))


def _message(error: ErrorDetails, place: str) -> str:
    place += "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in error["loc"][1:])
    if error["type"].startswith("missing"):
        return f"{place} is missing. Add it."
    if error["type"].startswith(("unexpected", "extra")):
        return f"{place} is not a known key. Remove or correct it."
    expected = _EXPECTED.get(error["type"]) or error["msg"].removeprefix("Value error, ")
    return f"{place} is {error['input']!r:.60}, but must be {expected.removeprefix('Input should be ')}. Correct it."


def checked(value: Any, hint: Any, place: str) -> Any:
    """Plain dictionaries, lists and numbers as the type `hint`, whose `Annotated` limits they must keep."""
    # As JSON, where strict checking lets an object become a dataclass but never "0.7" a number.
    text = json.dumps([value], default=lambda other: other.item() if hasattr(other, "item") else str(other))
    try:
        return _adapter(hint).validate_json(text, strict=True)[0]
    except ValidationError as error:
        raise UserError(_message(error.errors()[0], place)) from None
