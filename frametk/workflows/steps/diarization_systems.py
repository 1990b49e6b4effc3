"""For stage 8: the diarization systems that the results compare, each tuned on dev."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from frametk.data.corpus import Recording
from frametk.diarization.decoding import Decisions, Method
from frametk.diarization.evidence import Evidence
from frametk.diarization.naming import stranger_threshold
from frametk.diarization.pipeline import Diarizer, Given
from frametk.diarization.tuning import DiarizationTuner
from frametk.errors import UserError
from frametk.experiment.experiment import Job
from frametk.formats.annotations import are_alike, read_annotations
from frametk.formats.ledger import add_to_history
from frametk.formats.rttm import write_rttm
from frametk.timeline import Turn, labels_of

Meetings = Sequence[tuple[Recording, Evidence]]
TurnsById = dict[str, Sequence[Turn]]


@dataclass(frozen=True, eq=False)
class _Inputs:
    """What a system is given for every recording."""

    oracle_speech: bool = False
    oracle_profiles: bool = False
    oracle_count: bool = False
    speech: TurnsById | None = None  # from another system
    first_pass: TurnsById | None = None

    def of(self, recording: Recording) -> Given:
        def chosen(oracle: bool, other: TurnsById | None) -> Sequence[Turn] | None:
            return recording.turns if oracle else other[recording.id] if other else None

        count = len(labels_of(recording.turns)) if self.oracle_count else None
        return Given(
            chosen(self.oracle_speech, self.speech), chosen(self.oracle_profiles, self.first_pass), count
        )

    def oracle(self) -> dict[str, bool]:
        count = self.oracle_count or self.oracle_profiles
        return {
            "speech_regions": self.oracle_speech,
            "profiles": self.oracle_profiles,
            "speaker_count": count,
        }


def _other_system(
    key: str, paths: Sequence[Path], encoding: str | None, recordings: Sequence[Recording]
) -> TurnsById:
    turns: TurnsById = {
        name: own for path in paths for name, own in read_annotations(path, "speakers", encoding).items()
    }
    if paths and (missing := sorted({recording.id for recording in recordings} - turns.keys())):
        raise UserError(
            f"{key} lacks {len(missing)} of the dev and test recordings: {', '.join(missing[:5])}. Add them; an "
            "empty <id>.rttm says that nobody speaks."
        )
    return turns


class Systems:
    def __init__(self, job: Job, diarizer: Diarizer, recordings: Sequence[Recording]) -> None:
        """`recordings` are those of dev and test."""
        settings, encoding = job.config.diarize, job.config.corpus.encoding
        assert settings and job.config.score
        self.diarizer, self.protocol, self.notes = diarizer, job.config.score, []
        self.most_merge_gap_seconds = settings.most_merge_gap_seconds
        self.on_dev: dict[str, TurnsById] = {}  # what each system finds, which tuning has worked out
        methods: list[Method] = ["clustering", "clustering_osd", "sond"]
        methods = methods if diarizer.sond else methods[:-1]
        self.packed = best = methods[-1]
        start = Decisions(best, settings.sond_passes, diarizer.clusterer.threshold)
        self.inputs: dict[str, _Inputs] = dict.fromkeys(methods, _Inputs())
        self.decisions: dict[str, Decisions] = {method: replace(start, method=method) for method in methods}

        if diarizer.sond:
            self.inputs["sond_oracle_profiles"] = _Inputs(oracle_profiles=True)
            self.decisions["sond_oracle_profiles"] = replace(start, sond_passes=1)
        speech = _other_system("diarize.speech_from", settings.speech_from, encoding, recordings)
        first_pass = _other_system("diarize.first_pass_from", settings.first_pass_from, encoding, recordings)
        sources = {
            "speech regions from the reference": settings.oracle_speech,
            "speech regions from another system": speech,
            "the speaker count from the reference": settings.oracle_speaker_count,
            "profiles from the reference": settings.oracle_profiles,
            "its first pass from another system": first_pass,
        }
        if used := [source for source, is_used in sources.items() if is_used]:
            self.inputs[f"{best}_given_inputs"] = _Inputs(
                settings.oracle_speech,
                settings.oracle_profiles,
                settings.oracle_speaker_count,
                speech,
                first_pass,
            )
            self.decisions[f"{best}_given_inputs"] = start
            self.notes.append(
                f"{'SOND' if diarizer.sond else 'Clustering'} with given inputs takes {' and '.join(used)}."
            )

    def tune(self, dev: Meetings) -> Decisions:
        """Each system gets its own best settings, so that the comparison is fair. Returns those to pack."""
        tuners = {
            inputs: DiarizationTuner(
                [(*meeting, inputs.of(meeting[0])) for meeting in dev], self.diarizer, self.protocol
            )
            for inputs in dict.fromkeys(self.inputs.values())
        }
        errors = {}
        for name, inputs in self.inputs.items():
            start = replace(
                self.decisions[name], merge_threshold=self.decisions["clustering_osd"].merge_threshold
            )
            self.decisions[name], errors[name] = tuners[inputs].tune(start, self.most_merge_gap_seconds)
        if self.diarizer.sond and errors["sond"] >= errors["clustering_osd"]:
            self.packed = "clustering_osd"
            self.notes.append(
                "SOND did not beat clustering with OSD on dev, so the packed model uses the latter."
            )
        packed = self.decisions[self.packed]
        threshold = stranger_threshold(
            [(evidence, recording.turns) for recording, evidence in dev], packed.enrolled_threshold
        )
        self.decisions[self.packed] = replace(packed, enrolled_threshold=threshold)
        for name, inputs in self.inputs.items():
            self.on_dev[name] = {
                each.id: tuners[inputs].turns(index, self.decisions[name])
                for index, (each, _) in enumerate(dev)
            }
        return self.decisions[self.packed]

    def _turns(self, name: str, meetings: Meetings) -> TurnsById:
        diarizer, inputs = replace(self.diarizer, decisions=self.decisions[name]), self.inputs[name]
        return {each.id: diarizer.turns(evidence, inputs.of(each)) for each, evidence in meetings}

    def write_rttms(self, folder: Path, meetings: Meetings) -> None:
        for name in self.decisions:
            turns = self.on_dev[name] if folder.name == "dev" else self._turns(name, meetings)
            write_rttm(folder / f"{name}.rttm", turns)
            for each, _ in meetings:  # so that stage 1 takes none of them for a person's labels
                if not are_alike(turns[each.id], each.turns):  # oracle inputs may give the reference back
                    add_to_history(turns[each.id])

    def summary(self) -> dict[str, Any]:
        return {
            "diarize": {name: asdict(decisions) for name, decisions in self.decisions.items()},
            "oracle": {name: inputs.oracle() for name, inputs in self.inputs.items()},
            "packed": self.packed,
            "notes": self.notes,
        }
