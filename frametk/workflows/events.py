"""Sound event detection: a frame classifier, and the rules that turn its probabilities into events."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from frametk.detection.settings import Frames
from frametk.experiment.workflow import Step, Workflow
from frametk.settings import Config
from frametk.workflows import common
from frametk.workflows.common import work


@dataclass(kw_only=True)
class EventsConfig(Config):
    events: Frames


def _settle(config: EventsConfig) -> None:
    common.settle_detector(config, "events")


def _steps(config: EventsConfig) -> list[Step]:
    return [
        common.DOWNLOAD,
        # Labels may come as arrays on the front end's frames.
        *(replace(step, reads=(*step.reads, "frontend")) for step in (common.PREPARE, common.TEST_SETS)),
        common.features(config, "events"),
        Step(4, "labels", work("labels.by_class"), 1, ("features",), ("labels",)),
        common.detector(config, "events", "frames.train_events"),
        common.decoding(config, "events", "decode.decode_events"),
        replace(common.scoring("score.score_events"), version=4),
        common.PACK,
    ]


def _check(config: EventsConfig, coming: Collection[str]) -> None:
    from frametk.workflows.steps import preflight

    preflight.check_common(config)
    preflight.check_detector(config, "events", config.events)
    preflight.fetch(config, coming, None, config.events)


WORKFLOW = Workflow(EventsConfig, (0, 1, 3, 4, 6, 8, 9, 10), _steps, _settle, _check, common.READY_MODELS)
