"""Stage 4: activity by frame and speaker or class, and for diarization the power-set table."""

import functools
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from frametk.audio import audio_info
from frametk.data.arrays import array_path, open_array, write_rows
from frametk.data.corpus import Recording
from frametk.data.labels import frame_activity, parted
from frametk.data.lists import read_recordings
from frametk.experiment.experiment import Job
from frametk.files import write_json, write_text
from frametk.frontend.extractor import FeatureExtractor
from frametk.models.powerset import PowerSet, power_set
from frametk.progress import say
from frametk.timeline import labels_of


def _write_power_set_table(path: Path, coding: PowerSet, training: Iterable[np.ndarray]) -> None:
    """Speakers take slots by how much they say; batches shuffle them."""
    counts = np.zeros(len(coding), dtype=int)
    crowded_frames = crowded_recordings = 0
    for activity in training:
        crowded_frames += int((activity.sum(axis=1) > coding.max_overlap).sum())
        crowded_recordings += activity.shape[1] > coding.speakers
        slots = activity[:, np.argsort(-activity.sum(axis=0), kind="stable")[: coding.speakers]]
        encoded = power_set(slots.shape[1], coding.max_overlap).encode(slots)  # the first classes of `coding`
        counts += np.bincount(encoded[slots.any(axis=1) == activity.any(axis=1)], minlength=len(coding))
    rows = [
        f"{index}\t{' '.join(map(str, np.flatnonzero(members))) or 'silence'}\t{counts[index]}"
        for index, members in enumerate(coding.members)
    ]
    write_text(path, "\n".join(["class\tslots\tframes", *rows]) + "\n")
    say(
        f"  power set: {len(coding)} classes, {np.count_nonzero(counts)} seen in train; {crowded_frames} frames "
        f"with more than {coding.max_overlap} voices, {crowded_recordings} recordings with more than "
        f"{coding.speakers} speakers"
    )


def _write_activity(
    job: Job, extractor: FeatureExtractor, classes: list[str] | None, subset: str, recording: Recording
) -> None:
    """A column a speaker of this recording, or a column for each of the corpus's `classes`."""
    columns = labels_of(recording.turns) if classes is None else classes
    turns = [turn for turn in recording.turns if turn.label in columns]
    if seconds := job.config.labels.least_gap_seconds:
        turns = parted(turns, seconds)
    samples = round(audio_info(recording.audio).seconds * extractor.sample_rate)
    frames, grid = extractor.label_frames.frames_in(samples), extractor.label_frames.grid

    def activity(rows: slice) -> np.ndarray:
        return frame_activity(
            turns, columns, grid.strided(1, rows.start), rows.stop - rows.start, job.config.labels
        )

    write_rows(array_path(job.out, subset, recording.id), (frames, len(columns)), bool, activity)


def _write_all(job: Job, classes: list[str] | None) -> None:
    features = job.inputs["features"]
    extractor = FeatureExtractor.load(features, trust_code=True)
    for subset in ("train", "held_out", "dev"):
        write = functools.partial(_write_activity, job, extractor, classes, subset)
        list(job.map(write, read_recordings(features / subset), f"Labels of {subset}"))


def by_class(job: Job) -> None:
    training = read_recordings(job.inputs["features"] / "train")
    classes = labels_of(turn for recording in training for turn in recording.turns)
    _write_all(job, classes)
    write_json(job.out / "classes.json", classes)


def by_speaker(job: Job) -> None:
    _write_all(job, None)


def by_speaker_with_power_set(job: Job) -> None:
    by_speaker(job)
    features, size = job.inputs["features"], job.config.power_set
    grid = FeatureExtractor.load(features, trust_code=True).label_frames.grid
    stored = (
        (r, open_array(array_path(job.out, "train", r.id))) for r in read_recordings(features / "train")
    )
    training = (activity[r.labelled(grid.centres(len(activity)))] for r, activity in stored)
    _write_power_set_table(job.out / "power_set.tsv", PowerSet(size.max_speakers, size.max_overlap), training)
