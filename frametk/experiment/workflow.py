"""How a workflow describes itself: its settings, its steps, and what each step reads."""

import pkgutil
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from frametk.settings import Config


@dataclass(frozen=True)
class Step:
    """A part of a stage, with one folder in the store. Raise `version` when its output changes."""

    stage: int
    name: str
    work: Callable[[Any], None]  # gets a Job, and must pickle
    version: int
    needs: tuple[str, ...] = ()  # earlier steps; those that a run lacks are passed over
    reads: tuple[str, ...] = ()  # dotted keys or whole sections
    ignores: tuple[str, ...] = ()  # keys, its own or of the steps that it needs, whose change keeps it fresh
    fixes: Mapping[str, Any] = field(default_factory=dict)  # values that it gets in place of the config's
    variant: str | None = None  # tells apart different work under one name
    trains: bool = False  # so it resumes from a checkpoint, and is replaced only with --force
    is_given: bool = False  # a ready model in place of a trained one
    publishes: tuple[str, ...] = ()  # what is copied to exp/<name>/
    # Of the step that lists the corpus: the lists that are only tested on. The others are the training data.
    test_lists: tuple[str, ...] | None = None
    training_only: bool = False  # so it depends on the training data, and not on the rest of the corpus
    served_by: "Step | None" = None  # a step that does more, and whose output will do if the store has it

    def reads_key(self, key: str) -> bool:
        return any(key == read or key.startswith(f"{read}.") for read in self.reads)


@dataclass(frozen=True)
class Workflow:
    settings: type[Config]
    stages: Collection[int]  # the other numbers are free for a recipe's own scripts
    steps: Callable[[Any], list[Step]]  # for a config, in order
    settle: Callable[[Any], None]  # fills in what follows from other settings, and refuses contradictions
    # The checks that need torch or a download. It also gets the names of the steps that are about to run.
    check: Callable[[Any, Collection[str]], None]
    ready_models: Mapping[str, Callable[[], Path]]  # names that stand for a packed model's folder
    # Values for some of the config's `open_keys`, given the folder of the step that lists the corpus. That step,
    # and those before it, must not depend on them.
    fit: Callable[[Any, Path], Mapping[str, Any]] | None = None
    # Choices of groups that follow from the composed settings. The user's own choices overrule them.
    implied: Callable[[Mapping[str, Any]], list[str]] = lambda _: []


def workflow_named(name: str) -> Workflow:
    """Workflows are plug-ins: each is the WORKFLOW of a module in frametk.workflows."""
    return pkgutil.resolve_name(f"frametk.workflows.{name}:WORKFLOW")


def workflow_name(settings: Mapping[str, Any]) -> str:
    return pkgutil.resolve_name("frametk.workflows:name_in")(settings)


def trained_steps() -> Collection[str]:
    """Their names in any workflow, since recipes of several kinds may share a store."""
    return pkgutil.resolve_name("frametk.workflows:TRAINED_STEPS")
