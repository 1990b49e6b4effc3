"""Who spoke when: a speaker embedder, an overlap detector (OSD), clustering and, unless it is null, SOND."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from frametk.detection.settings import Frames
from frametk.diarization.settings import Diarize, Score
from frametk.diarization.sond.settings import PowerSetSize, Sond
from frametk.errors import UserError
from frametk.experiment.schema import lookup, schema_of
from frametk.experiment.workflow import Step, Workflow
from frametk.files import read_json
from frametk.settings import Config
from frametk.simulation.settings import Simulate, Voices
from frametk.speaker.settings import Speaker
from frametk.values import flatten
from frametk.workflows import common
from frametk.workflows.common import work

_HELD_OUT = "simulate.held_out_meetings"


@dataclass(kw_only=True)
class DiarizationConfig(Config):
    voices: Voices | None
    simulate: Simulate | None
    power_set: PowerSetSize
    speaker: Speaker
    osd: Frames
    sond: Sond | None
    diarize: Diarize
    score: Score


def _sond_hears_a_trained_network(config: DiarizationConfig) -> bool:
    """The published SOND does not: it has its own speech encoder, and takes nothing from the detector."""
    if not config.sond or config.sond.model.get("_target_") == "funasr_sond":
        return False
    return bool(config.osd.train.steps or not config.speaker.is_given)


def _settle(config: DiarizationConfig) -> None:
    common.settle_meetings(config, config.voices, config.simulate)
    config.speaker.from_ = config.speaker.from_ or config.start_from  # the embedder that the model knows
    if config.sond and config.sond.model.get("_target_") == "funasr_sond":
        if config.speaker.is_given:
            config.speaker.frontend = None  # it keeps its own, in place of the one that comes with this SOND
        elif "blocks" not in config.speaker.model:
            raise UserError(
                "This SOND's speech encoder starts from the speaker model. Add speaker/model=resnet34."
            )
    common.settle_speaker(config, config.speaker)
    if not (config.speaker.is_given or config.voices):
        raise UserError(
            "Training a speaker embedder needs voices. Add mix=simulated, or give a ready one in speaker.from."
        )
    if not _sond_hears_a_trained_network(config):
        config.corpus.held_out_share = 0.0
    others = dict.fromkeys(("oracle_speaker_count", "oracle_profiles"), "first_pass_from")
    for oracle, other in ({"oracle_speech": "speech_from"} | others).items():
        if getattr(config.diarize, oracle) and getattr(config.diarize, other):
            raise UserError(f"Set diarize.{oracle} or diarize.{other}, not both.")


def _inherited(config: DiarizationConfig, *sections: str) -> dict[str, Any]:
    """The pipeline settings of `start_from`, which suit its networks, for the keys that are at their default."""
    packed = (
        read_json(config.start_from / "model.json", dict).get("pipeline", {}) if config.start_from else {}
    )
    stored = flatten({section: packed.get(section, {}) for section in sections}, "diarize.")
    schema = schema_of(DiarizationConfig)
    return {
        key: value
        for key, value in stored.items()
        if key in schema.hints and lookup(config, key) == schema.defaults.get(key)
    }


def _sond(config: DiarizationConfig) -> list[Step]:
    # Apart from the training, so that a sweep over SOND's settings embeds the meetings once.
    evidence = Step(
        7,
        "evidence",
        work("evidence.run"),
        2,
        ("prepare", "simulate", "features", "speaker", "frames"),
        ("diarize.analysis",),
        ignores=("simulate.test_meetings",),
        fixes=_inherited(config, "analysis"),
        training_only=True,
    )
    training = Step(
        7,
        "sond",
        work("sond.run"),
        3,
        ("features", "labels", "speaker", "evidence"),
        ("sond", "power_set", *common.training_keys(config)),
        trains=True,
        training_only=True,
    )
    if config.start_from and config.sond and config.sond.decoding == "funasr" and not config.sond.train.steps:
        return [training]  # which then needs no embedding of the training set
    return [common.with_window(evidence, config, "osd"), training]


def _steps(config: DiarizationConfig) -> list[Step]:
    simulation = common.simulation(config.voices, config.simulate)
    decode = common.decoding(
        config, "osd", "decode.decode_diarization", "diarize", "score", "corpus.encoding"
    )
    decode = replace(decode, fixes=_inherited(config, "analysis", "first_pass", "assignment"))
    if config.simulate and not config.sond:  # which alone learns from the held-out meetings
        simulation[-1] = replace(common.SIMULATE, fixes={_HELD_OUT: 0}, served_by=common.SIMULATE)
        decode = replace(decode, ignores=(_HELD_OUT,))
    steps = [
        common.DOWNLOAD,
        common.PREPARE,
        common.TEST_SETS,
        *simulation,
        common.features(config, "osd"),
        Step(
            4, "labels", work("labels.by_speaker_with_power_set"), 1, ("features",), ("labels", "power_set")
        ),
        *common.speaker_model(config, config.speaker),
        common.detector(config, "osd", "frames.train_overlap"),
        *(_sond(config) if config.sond else []),
        decode,
        common.scoring("score.score_diarization", "score"),
        common.PACK,
    ]
    return sorted(steps, key=lambda step: step.stage)


def _check(config: DiarizationConfig, coming: Collection[str]) -> None:
    from frametk.diarization.clustering.base import build_clusterer
    from frametk.models.powerset import PowerSet
    from frametk.workflows.steps import preflight

    preflight.check_common(config)
    preflight.check_embedder(config, config.speaker)
    preflight.check_detector(config, "osd", config.osd)
    PowerSet(config.power_set.max_speakers, config.power_set.max_overlap)
    build_clusterer(config.diarize.clustering)
    if config.sond:
        preflight.check_sond(config)
        packed = config.start_from and config.start_from / "sond" / "network.json"
        spec = read_json(packed)["spec"] if packed and packed.is_file() else config.sond.model
        if config.sond.decoding == "funasr" and spec["_target_"] != "funasr_sond":
            raise UserError(
                "sond.decoding=funasr needs the published network. Add start_from=MODEL, for one from "
                "`frametk import funasr`, or sond/model=paper."
            )
    preflight.fetch(config, coming, config.speaker, config.osd)


WORKFLOW = Workflow(
    DiarizationConfig, range(11), _steps, _settle, _check, common.READY_MODELS, implied=common.choices_for_ssl
)
