"""What each stage is made of: its steps, and the settings and earlier steps that each one reads."""

from dataclasses import dataclass, replace

from frametk.data.settings import CORPUS_KEYS, READING_KEYS
from frametk.settings import Config


@dataclass(frozen=True)
class Step:
    """The module `frametk.workflows.steps.<name>` does the work. Raise `version` when its output changes."""

    stage: int
    name: str
    version: int
    needs: tuple[str, ...]
    reads: tuple[str, ...]
    only_with: str | None = None  # the config section without which a recipe lacks this step
    trains: bool = False
    publishes: tuple[str, ...] = ()  # what is copied to exp/<name>/
    module: str | None = None  # in place of `name`


_VOICES = (
    "voices",
    "frontend.sample_rate",
    "corpus.split_seed",
    "corpus.encoding",
    "identification.dev_share",
    "identification.test_share",
    "verification.trials",
    "verification.max_speakers",  # any key of it, to tell whether there is such a section
)
_TRAINING = ("seed", "start_from", "start_from_lr_share")
_RESULTS = ("results.json", "RESULTS.md", "report.html", "plots")

# Of a recipe that labels frames: sound events, or who spoke when.
STEPS = (
    Step(0, "download", 1, (), ("corpus.dir", "corpus.script", "corpus.options")),
    Step(1, "prepare", 3, ("download",), CORPUS_KEYS),
    # Apart from the other lists, so that a new test set retrains nothing.
    Step(1, "test_sets", 2, ("prepare",), ("corpus.test_meetings", *READING_KEYS)),
    Step(2, "voices", 2, ("prepare",), _VOICES, "voices"),
    Step(
        2,
        "simulate",
        2,
        ("prepare", "voices"),
        ("simulate", "seed", "frontend.sample_rate", "corpus.encoding"),
        "simulate",
    ),
    Step(3, "features", 1, ("prepare", "simulate"), ("frontend", "cmvn_file")),
    Step(3, "voice_cmvn", 1, ("voices",), ("frontend", "cmvn_file"), "speaker"),
    Step(4, "labels", 1, ("features",), ("labels", "power_set")),
    Step(
        5, "speaker", 3, ("prepare", "voices", "voice_cmvn"), ("speaker", *_TRAINING), "speaker", trains=True
    ),
    Step(6, "frames", 1, ("prepare", "features", "labels"), ("osd", "events", *_TRAINING), trains=True),
    # Apart from SOND's training, so that a sweep over its settings embeds the meetings once.
    Step(7, "evidence", 2, ("simulate", "features", "speaker", "frames"), (), "sond"),
    Step(
        7,
        "sond",
        3,
        ("features", "labels", "speaker", "evidence"),
        ("sond", "power_set", *_TRAINING),
        "sond",
        trains=True,
    ),
    Step(
        8,
        "decode",
        4,
        ("prepare", "test_sets", "simulate", "features", "speaker", "frames", "sond"),
        ("diarize", "detect", "score", "corpus.encoding"),
    ),
    Step(
        9,
        "score",
        3,
        ("decode",),
        ("score", "report"),
        publishes=_RESULTS,
    ),
    Step(10, "pack", 1, ("decode",), (), publishes=("model",)),
)

# Of a recipe that tells speakers apart. Its last steps have the same names, but do other work.
_SPEAKER_STEPS = (
    *(step for step in STEPS if step.name in ("download", "prepare", "voices", "voice_cmvn", "speaker")),
    Step(
        8,
        "decode",
        2,
        ("voices", "speaker"),
        ("voices", "identification", "verification"),
        module="recognise",
    ),
    Step(9, "score", 1, ("decode",), (), publishes=_RESULTS, module="speaker_score"),
    STEPS[-1],
)


def _adapted(step: Step, config: Config) -> Step:
    """Settings decide a little of what a step depends on."""
    if config.events and step.stage == 1:  # its labels may come as arrays on the front end's frames
        return replace(step, reads=(*step.reads, "frontend"))
    if step.name == "speaker" and config.speaker and config.speaker.is_given:
        return replace(
            step,
            needs=(),
            reads=("speaker.from", "speaker.hub", "speaker.onnx_hop_seconds"),
            module="given_speaker",
        )
    if not config.start_from:
        return replace(step, reads=tuple(key for key in step.reads if key != "start_from_lr_share"))
    return step


def steps_of(config: Config) -> list[Step]:
    """The steps that a recipe has, each needing only those."""
    listed = _SPEAKER_STEPS if config.identification else STEPS
    present = {step.name for step in listed if step.only_with is None or getattr(config, step.only_with)}
    if config.speaker and config.speaker.is_given:
        present.discard("voice_cmvn")
    return [
        _adapted(replace(step, needs=tuple(name for name in step.needs if name in present)), config)
        for step in listed
        if step.name in present
    ]
