"""The steps and rules that several workflows share. Nothing here imports torch until a step runs."""

import functools
import pkgutil
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from frametk.data.settings import CORPUS_KEYS, READING_KEYS
from frametk.detection.settings import Frames
from frametk.errors import UserError
from frametk.experiment.fingerprint import content_digest, digest
from frametk.experiment.workflow import Step
from frametk.files import read_json
from frametk.frontend.settings import SSL_WEIGHTS, as_dict, is_ssl, waveform_at
from frametk.packing import names, ready
from frametk.parts import Spec, canonical, targets_in
from frametk.settings import Config
from frametk.simulation.settings import Simulate, Voices
from frametk.speaker.settings import Speaker
from frametk.values import flatten

READY_MODELS = {name: functools.partial(ready.folder_of, name) for name in names.READY_MODELS}
_SSL_LR_SHARE = 0.01


def _call(function: str, *arguments: Any, **named: Any) -> None:
    pkgutil.resolve_name(f"frametk.workflows.steps.{function}")(*arguments, **named)


def work(function: str, *leading: Any, **named: Any) -> Callable[..., None]:
    """MODULE.FUNCTION in steps/, which is imported only when it is called."""
    return functools.partial(_call, function.replace(".", ":"), *leading, **named)


DOWNLOAD = Step(
    0, "download", work("download.run"), 1, reads=("corpus.dir", "corpus.script", "corpus.options")
)
PREPARE = Step(
    1,
    "prepare",
    work("prepare.run"),
    3,
    ("download",),
    CORPUS_KEYS,
    test_lists=("recordings/test", "speech/test", "speech/known_test"),
)
TEST_SETS = Step(
    1, "test_sets", work("test_sets.run"), 2, ("prepare",), ("corpus.test_meetings", *READING_KEYS)
)
VOICES = Step(
    2,
    "voices",
    work("voices.for_meetings"),
    2,
    ("prepare",),
    ("voices", "frontend.sample_rate", "corpus.split_seed", "corpus.encoding"),
)
SIMULATE = Step(
    2,
    "simulate",
    work("simulate.run"),
    2,
    ("prepare", "voices"),
    ("simulate", "seed", "frontend.sample_rate", "corpus.encoding"),
)
PACK = Step(10, "pack", work("pack.run"), 1, ("decode",), publishes=("model",))
RESULTS = ("results.json", "RESULTS.md", "report.html", "report-clips", "plots", "tables")


def training_keys(config: Config) -> tuple[str, ...]:
    return ("seed", "start_from", *["start_from_lr_share"] * bool(config.start_from))


def frontend_key(config: Config, section: str) -> str:
    """Of the front end that a model has."""
    return f"{section}.frontend" if getattr(config, section).frontend else "frontend"


def features(config: Config, section: str) -> Step:
    key = frontend_key(config, section)
    return Step(
        3,
        "features",
        work("features.run", key, section == "osd"),
        1,
        ("prepare", "simulate"),
        (key, "cmvn_file"),
        ignores=("simulate.test_meetings",),
        training_only=True,
    )


def simulation(voices: Voices | None, simulate: Simulate | None) -> list[Step]:
    return [VOICES] * bool(voices) + [SIMULATE] * bool(simulate)


def speaker_model(config: Config, speaker: Speaker) -> list[Step]:
    """A copy of a given embedder, or the CMVN of the voices and a training on them."""
    if speaker.is_given:
        reads = ("speaker.from", "speaker.hub", "speaker.onnx_hop_seconds")
        unused = ("speaker.hub",) * bool(speaker.from_)
        return [
            Step(5, "speaker", work("given_speaker.run"), 3, (), reads, unused, trains=True, is_given=True)
        ]
    key = frontend_key(config, "speaker")
    return [
        Step(
            3,
            "voice_cmvn",
            work("voice_cmvn.run", key),
            1,
            ("voices",),
            (key, "cmvn_file"),
            training_only=True,
        ),
        Step(
            5,
            "speaker",
            work("speaker.run"),
            3,
            ("prepare", "voices", "voice_cmvn"),
            ("speaker", *training_keys(config)),
            ignores=("speaker.onnx_hop_seconds",),
            trains=True,
            training_only=True,
        ),
    ]


def detector(config: Config, section: str, function: str) -> Step:
    """The frame model's training. Only SOND learns from the power set and the held-out meetings."""
    unused = ("power_set.max_speakers", "power_set.max_overlap", "simulate.held_out_meetings")
    return Step(
        6,
        "frames",
        work(function),
        1,
        ("prepare", "features", "labels"),
        (section, *training_keys(config)),
        ignores=(f"{section}.window_seconds", *unused),
        trains=True,
        training_only=True,
    )


def with_window(step: Step, config: Config, section: str) -> Step:
    """A step that runs the frame model, on the windows that the settings ask for now."""
    if config.start_from:  # whose window stays
        return step
    settings: Frames = getattr(config, section)
    seconds = settings.window_seconds or settings.train.chunk_seconds
    reads = (*step.reads, f"{section}.window_seconds")
    return replace(step, work=work("window.run", seconds, step.work), reads=reads)


def decoding(config: Config, section: str, function: str, *reads: str) -> Step:
    needs = ("test_sets", "prepare", "simulate", "features", "speaker", "frames", "evidence", "sond")
    return with_window(Step(8, "decode", work(function), 4, needs, ("detect", *reads)), config, section)


def scoring(function: str, *reads: str) -> Step:
    return Step(9, "score", work(function), 4, ("decode",), ("report", *reads), publishes=RESULTS)


def require_starting_model(config: Config) -> None:
    packed = config.start_from
    if packed and str(packed) not in READY_MODELS and not (packed / "model.json").is_file():
        raise UserError(f"start_from: {packed} is not a packed model. Give exp/<name>/model.")


def takes_waveform(network: Spec) -> bool:
    """For frametk's own networks, since planning cannot import them."""
    if network.get("_target_") == "sincnet":
        return network.get("first_layer") != "frontend"
    return network.get("_target_") in ("segmentation", "chunk_sincnet")


def _use_waveform(config: Config, section: str) -> None:
    """So that stage 3 makes no features for this model, and their settings do not retrain it."""
    settings = getattr(config, section)
    own = settings.frontend or config.frontend
    waveform, at_own_rate = waveform_at(own.sample_rate), {"sample_rate": own.sample_rate}
    if own != waveform and as_dict(own) != as_dict(config.frontend) | at_own_rate:
        raise UserError(
            f"The {section} network takes the waveform, so {section}.frontend has no effect. Leave it out, or "
            f"train one on features, as with {section}/model=convnet."
        )
    settings.frontend = None if waveform == config.frontend else waveform


def _settle_ssl(config: Config, section: str, part: str) -> None:
    """`part` is the model's folder in a packed one, whose encoder stays when training starts from that."""
    settings, key = getattr(config, section), frontend_key(config, section)
    if not is_ssl(own := settings.frontend or config.frontend):
        return
    if own.get("fine_tune"):
        shares = settings.optim.lr_shares or {}
        settings.optim.lr_shares = {"ssl": _SSL_LR_SHARE} | flatten(shares)
    elif any(
        share
        for name, share in flatten(settings.optim.lr_shares or {}).items()
        if name.split(".")[0] == "ssl"
    ):
        raise UserError(
            f"{section}.optim.lr_shares trains the encoder, which is frozen. Add {key}.fine_tune=true."
        )
    if settings.model.get("_target_") == "sincnet":
        settings.model["first_layer"] = "frontend"
    if packed := config.start_from:
        file = packed / part / "network.json"
        if not file.is_file() or "ssl_network" not in targets_in(read_json(file)):
            raise UserError(f"start_from: {packed} has no pretrained encoder. Leave out frontend=ssl.")
        settings.frontend = waveform_at(own.sample_rate)
    elif (folder := Path(str(own.get("encoder")))).is_dir():  # whose content decides what is stale
        files = [folder / name for name in ("config.json", "preprocessor_config.json", *SSL_WEIGHTS)]
        own |= {"encoder": str(folder.resolve()), "revision": digest(list(map(content_digest, files)))}
    elif not re.fullmatch(r"\w[\w.-]*/[\w.-]+", name := str(own.get("encoder"))):
        raise UserError(
            f"{key}.encoder is {name}, which is neither a folder nor a name such as openai/whisper-tiny."
        )


def choices_for_ssl(plain: Mapping[str, Any]) -> list[str]:
    """segmentation-3.0 has no use for a front end, so it is no default beside one."""
    osd = plain.get("osd") or {}
    is_on_ssl = is_ssl(osd.get("frontend") or plain.get("frontend"))
    return (
        ["osd/model=convnet"]
        if is_on_ssl and canonical(str(osd.get("model", {}).get("_target_"))) == "segmentation"
        else []
    )


def settle_speaker(config: Config, speaker: Speaker) -> None:
    require_starting_model(config)
    if speaker.frontend and (speaker.is_given or (config.start_from and not is_ssl(speaker.frontend))):
        raise UserError(
            "A ready embedder keeps its front end, so speaker.frontend has no effect. Leave it out."
        )
    if not speaker.is_given:
        _settle_ssl(config, "speaker", "speaker")
    if not (speaker.is_given or config.start_from) and takes_waveform(speaker.model):
        _use_waveform(config, "speaker")


def settle_detector(config: Config, section: str) -> None:
    """Fine-tuning keeps the model's CMVN. `builtin` has one, and `pretrained` takes the waveform."""
    require_starting_model(config)
    _settle_ssl(config, section, "frames")
    if not (packed := config.start_from):
        is_waveform = takes_waveform(getattr(config, section).model)
    elif str(packed) == "builtin" or (packed / "cmvn.txt").exists():
        is_waveform, config.cmvn_file = False, config.cmvn_file or packed / "cmvn.txt"
    else:
        file = packed / "frontend.json"
        is_waveform = not file.exists() or read_json(file, dict).get("_target_") == "waveform"
    if is_waveform:
        _use_waveform(config, section)
    if config.detect.target_recall is not None and config.detect.target_precision is not None:
        raise UserError("Set detect.target_recall or detect.target_precision, not both.")


def settle_meetings(config: Config, voices: Voices | None, simulate: Simulate | None) -> None:
    settle_detector(config, "osd")
    if simulate and not voices:
        raise UserError("Meetings are simulated from voices, but voices is null. Set simulate=null too.")
    if simulate and simulate.min_speakers > simulate.max_speakers:
        raise UserError("simulate.min_speakers must not be above simulate.max_speakers.")
    for label in config.detect.priors.keys() - {"speech", "overlap"}:
        raise UserError(f"detect.priors names '{label}', but the labels are speech and overlap. Correct it.")
