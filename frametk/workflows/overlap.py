"""Overlapped speech detection (OSD) alone, learned from labelled meetings, simulated ones or both."""

from collections.abc import Collection
from dataclasses import dataclass

from frametk.detection.settings import Frames
from frametk.experiment.workflow import Step, Workflow
from frametk.settings import Config
from frametk.simulation.settings import Simulate, Voices
from frametk.workflows import common
from frametk.workflows.common import work


@dataclass(kw_only=True)
class OverlapConfig(Config):
    voices: Voices | None
    simulate: Simulate | None
    osd: Frames


def _settle(config: OverlapConfig) -> None:
    common.settle_meetings(config, config.voices, config.simulate)


def _steps(config: OverlapConfig) -> list[Step]:
    return [
        common.DOWNLOAD,
        common.PREPARE,
        common.TEST_SETS,
        *common.simulation(config.voices, config.simulate),
        common.features(config, "osd"),
        Step(4, "labels", work("labels.by_speaker"), 1, ("features",), ("labels",), variant="by speaker"),
        common.detector(config, "osd", "frames.train_overlap"),
        common.decoding(config, "osd", "decode.decode_overlap"),
        common.scoring("score.score_overlap"),
        common.PACK,
    ]


def _check(config: OverlapConfig, coming: Collection[str]) -> None:
    from frametk.workflows.steps import preflight

    preflight.check_common(config)
    preflight.check_detector(config, "osd", config.osd)
    preflight.fetch(config, coming, None, config.osd)


WORKFLOW = Workflow(
    OverlapConfig,
    (0, 1, 2, 3, 4, 6, 8, 9, 10),
    _steps,
    _settle,
    _check,
    common.READY_MODELS,
    implied=common.choices_for_ssl,
)
