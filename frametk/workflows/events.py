"""Sound event detection: a frame classifier, and the rules that turn its probabilities into events."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from frametk.detection.settings import Frames
from frametk.experiment.schema import as_plain, fitted_values, lookup
from frametk.experiment.workflow import Step, Workflow
from frametk.files import read_json, write_json
from frametk.frontend.settings import FbankSettings, as_dict
from frametk.settings import Config
from frametk.validation import checked
from frametk.values import flatten
from frametk.workflows import common
from frametk.workflows.common import work


@dataclass(kw_only=True)
class EventsConfig(Config):
    events: Frames


def _settle(config: EventsConfig) -> None:
    """Leaves open only what may follow the corpus. A starting model has its front end and its network."""
    common.settle_detector(config, "events")
    key, closed = common.frontend_key(config, "events"), list[str]()
    # Changes under events.frontend are the user's, also where they left it equal to the recipe's.
    own = {name.removeprefix("events.") for name in config.open_keys if name.startswith("events.frontend.")}
    closed += [name for name in config.open_keys if own and name.startswith("frontend.") and name not in own]
    frontend = lookup(config, key)
    if not isinstance(frontend, FbankSettings):  # whose frames only its code knows
        closed += ["frontend.", "events."]
    if config.cmvn_file:
        closed += ["frontend.", "events.frontend."]
    if config.start_from:
        closed += ["events.model."]
        file = config.start_from / "frontend.json"
        for name, value in (read_json(file, dict) if file.exists() else {}).items():
            if f"{key}.{name}" in config.open_keys and isinstance(frontend, FbankSettings):
                setattr(frontend, name, value)
    config.open_keys = {
        name: own for name, own in config.open_keys.items() if not name.startswith(tuple(closed))
    }


def _fit(config: EventsConfig, prepared: Path) -> dict[str, Any]:
    from frametk.data.lists import read_recordings
    from frametk.detection.fitting import Measures, choose, measure

    if not (file := prepared / "measures.json").exists():
        if not (measures := measure(read_recordings(prepared / "recordings" / "train"))):
            return {}
        write_json(file, asdict(measures))
    measures = checked(read_json(file, dict), Measures, str(file))
    # The rule knows the model's front end as `frontend`.
    key, plain = common.frontend_key(config, "events"), as_plain(config)
    settings = flatten(plain | {"frontend": as_dict(lookup(config, key))})
    names = {name: name.replace("frontend", key, 1) for name in settings}
    open_keys = [name for name in settings if names[name] in config.open_keys]
    return {names[name]: value for name, value in choose(measures, settings, open_keys).items()}


def _steps(config: EventsConfig) -> list[Step]:
    # Labels may come as arrays on the front end's frames, which are then not fitted.
    usual = {key: value for key, value in config.open_keys.items() if key.startswith("frontend.")}
    listing = [
        replace(
            step, work=work(f"{step.name}.run", kind="events"), reads=(*step.reads, "frontend"), fixes=usual
        )
        for step in (common.PREPARE, common.TEST_SETS)
    ]
    fitted = ", ".join(fitted_values(config))
    return [
        common.DOWNLOAD,
        *listing,
        common.features(config, "events"),
        Step(4, "labels", work("labels.by_class"), 1, ("features",), ("labels",)),
        common.detector(config, "events", "frames.train_events"),
        common.decoding(config, "events", "decode.decode_events"),
        replace(
            common.scoring("score.score_events"),
            work=work("score.score_events", fitted=fitted),
            variant=fitted,
        ),
        common.PACK,
    ]


def _check(config: EventsConfig, coming: Collection[str]) -> None:
    from frametk.workflows.steps import preflight

    preflight.check_common(config)
    preflight.check_detector(config, "events", config.events)
    preflight.fetch(config, coming, None, config.events)


WORKFLOW = Workflow(
    EventsConfig, (0, 1, 3, 4, 6, 8, 9, 10), _steps, _settle, _check, common.READY_MODELS, _fit
)
