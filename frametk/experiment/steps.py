"""What each stage is made of: its steps, and the settings and earlier steps that each one reads."""

from dataclasses import dataclass, replace

from frametk.settings import Config
from frametk.settings.corpus import CORPUS_KEYS, READING_KEYS


@dataclass(frozen=True)
class Step:
    """The module `frametk.stages.<name>` does the work. Raise `version` when its output changes."""

    stage: int
    name: str
    version: int
    needs: tuple[str, ...]
    reads: tuple[str, ...]
    only_with: str | None = None  # the config section without which a recipe lacks this step
    trains: bool = False
    publishes: tuple[str, ...] = ()  # what is copied to exp/<name>/


STEPS = (
    Step(0, "download", 1, (), ("corpus.dir", "corpus.script", "corpus.options")),
    Step(1, "prepare", 2, ("download",), CORPUS_KEYS),
    # Apart from the other lists, so that a new test set retrains nothing.
    Step(1, "test_sets", 1, ("prepare",), ("corpus.test_meetings", *READING_KEYS)),
    Step(2, "voices", 1, ("prepare",), ("voices", "frontend.sample_rate", "corpus.split_seed"), "voices"),
    Step(
        2,
        "simulate",
        1,
        ("prepare", "voices"),
        ("simulate", "seed", "frontend.sample_rate", "corpus.encoding"),
        "simulate",
    ),
    Step(3, "features", 1, ("prepare", "simulate"), ("frontend", "cmvn_file")),
    Step(4, "labels", 1, ("features",), ("labels", "power_set")),
    Step(5, "speaker", 1, ("prepare", "voices", "features"), ("speaker", "seed"), "speaker", trains=True),
    Step(6, "frames", 1, ("prepare", "features", "labels"), ("osd", "events", "seed"), trains=True),
    Step(
        7,
        "sond",
        1,
        ("features", "labels", "speaker", "frames"),
        ("sond", "power_set", "seed"),
        "sond",
        trains=True,
    ),
    Step(
        8,
        "decode",
        2,
        ("prepare", "test_sets", "simulate", "features", "speaker", "frames", "sond"),
        ("diarize", "detect", "score"),
    ),
    Step(
        9,
        "score",
        2,
        ("decode",),
        ("score", "report"),
        publishes=("results.json", "RESULTS.md", "report.html", "plots"),
    ),
    Step(10, "pack", 1, ("decode",), (), publishes=("model",)),
)


def steps_of(config: Config) -> list[Step]:
    """The steps that a recipe has, each needing only those."""
    present = {step.name for step in STEPS if step.only_with is None or getattr(config, step.only_with)}
    steps = [
        replace(step, needs=tuple(n for n in step.needs if n in present))
        for step in STEPS
        if step.name in present
    ]
    if config.events:  # its labels may come as arrays on the front end's frames
        steps = [
            replace(step, reads=(*step.reads, "frontend")) if step.stage == 1 else step for step in steps
        ]
    return steps
