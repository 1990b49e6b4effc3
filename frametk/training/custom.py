"""Building the loss, optimiser or schedule that a `_target_` names, with one message for any mistake."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from frametk import parts
from frametk.errors import UserError
from frametk.parts import Part, Spec


class Given(NamedTuple):
    """An argument that another setting supplies."""

    setting: str
    value: Any
    off: Any = None  # what that setting must be if the class lacks the argument; None if it need not have it


@contextmanager
def blaming(key: str, remedy: str = "Check its settings.") -> Iterator[None]:
    """The class may be the user's own, so it can raise anything."""
    try:
        yield
    except Exception as error:
        reason = str(error).strip().splitlines()[:1] or [type(error).__name__]
        raise UserError(
            f"{key}: {error}" if isinstance(error, UserError) else f"{key} fails ({reason[0]}). {remedy}"
        ) from error


def build(key: str, spec: Spec, base: type[Part], *leading: Any, **given: Given) -> Part:
    """Like `parts.build`, but no setting in `given` is ever ignored: it is passed on, or refused."""
    if "_target_" not in spec:
        raise UserError(f"{key}._target_ is missing. Name a subclass of {base.__module__}.{base.__name__}.")
    with blaming(key):
        found = parts.find(str(spec["_target_"]), base)
    arguments, taken = parts.arguments(spec), list(inspect.signature(found).parameters.values())
    names = [each.name for each in taken[len(leading) :] if not str(each).startswith("*")]
    takes_any = any(each.kind is each.VAR_KEYWORD for each in taken) and found.__init__ is not base.__init__
    for name, (setting, value, off) in given.items():
        if name in arguments and (isinstance(value, Tensor) or arguments[name] != value):
            raise UserError(f"{key}.{name} would override {setting}. Remove it, and set only {setting}.")
        if name in names or (takes_any and off is not None):
            arguments[name] = value
        elif off is not None and (isinstance(value, Tensor) or value != off):
            raise UserError(f"{key}: {found.__name__} takes no {name}. Set {setting}={off}, or add one.")
    with blaming(key, f"{found.__name__} takes {', '.join(names) or 'no arguments'}."):
        return found(*leading, **arguments)


def build_criterion(name: str, spec: Spec, **given: Given) -> nn.Module:
    """torch's losses want tensors for their class weights, which YAML can only give as numbers."""
    key = f"{name}.criterion"
    with blaming(key):
        weights = {
            each: torch.tensor(spec[each], dtype=torch.float32)
            for each in ("weight", "pos_weight")
            if spec.get(each) is not None
        }
    return build(key, spec | weights, nn.Module, **given)


def try_criterion(name: str, criterion: nn.Module, classes: int, softmax: bool, hint: str = "") -> None:
    """Call it as training will: with (rows, classes) logits, and class numbers or, for sigmoids, 0s and 1s."""
    logits = torch.zeros(classes + 1, classes, requires_grad=True)
    targets = torch.arange(classes + 1) % classes if softmax else torch.eye(classes + 1, classes)
    wanted = "class numbers" if softmax else "a 0 or 1 for each of its sigmoids"
    with blaming(
        f"{name}.criterion", f"It gets (rows, {classes}) logits and {wanted}, and must give one number.{hint}"
    ):
        if isinstance(criterion, nn.CrossEntropyLoss) and not softmax:  # it would run, and learn nonsense
            raise ValueError("it is for a softmax")
        torch.autograd.grad(criterion.eval()(logits, targets), logits)
