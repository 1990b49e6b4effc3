"""Speaker identification and verification: an embedder, and the people whom it has enrolled."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from frametk.experiment.workflow import Step, Workflow
from frametk.settings import Config
from frametk.simulation.settings import Voices
from frametk.speaker.settings import Identification, Speaker, Verification
from frametk.workflows import common
from frametk.workflows.common import work

_SPLITTING = ("identification.dev_share", "identification.test_share", "verification.trials")


@dataclass(kw_only=True)
class SpeakerConfig(Config):
    voices: Voices
    speaker: Speaker
    identification: Identification
    verification: Verification | None = None


def _settle(config: SpeakerConfig) -> None:
    common.settle_speaker(config, config.speaker)


def _steps(config: SpeakerConfig) -> list[Step]:
    trains_on_test = not config.verification or config.verification.trials  # or on a part of it
    return [
        common.DOWNLOAD,
        replace(common.PREPARE, test_lists=("speech/known_test",)) if trains_on_test else common.PREPARE,
        replace(
            common.VOICES,
            work=work("voices.for_recognition"),
            reads=(*common.VOICES.reads, *_SPLITTING),
            variant=None if config.verification else "nobody stays unseen",
        ),
        *common.speaker_model(config, config.speaker),
        Step(
            8,
            "decode",
            work("recognise.run"),
            2,
            ("voices", "speaker"),
            ("voices", "identification", "verification"),
        ),
        Step(9, "score", work("speaker_score.run"), 2, ("decode",), publishes=common.RESULTS),
        common.PACK,
    ]


def _check(config: SpeakerConfig, coming: Collection[str]) -> None:
    from frametk.workflows.steps import preflight

    preflight.check_common(config)
    preflight.check_embedder(config, config.speaker)
    preflight.fetch(config, coming, config.speaker, None)


WORKFLOW = Workflow(
    SpeakerConfig,
    (0, 1, 2, 3, 5, 8, 9, 10),
    _steps,
    _settle,
    _check,
    common.READY_MODELS,
)
