"""Utterances and recordings as Kaldi data directories."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from frametk.data.corpus import Recording, Utterance
from frametk.errors import UserError
from frametk.files import damaged, read_json, write_json
from frametk.formats.kaldi import Segment, read_segments, read_table, read_wav_scp, write_table
from frametk.formats.rttm import recording_id, write_rttm
from frametk.formats.uem import write_uem
from frametk.timeline import Turn, labels_of

# The encoding of our own lists, which needs no detection.
OWN_ENCODING = "utf-8"


def _write_wav_scp(folder: Path, audio: dict[str, Path], root: Path | None) -> None:
    """Audio inside `root`, which is the folder or one above it, is listed relative to that, so it can move."""
    inside = f"{root or folder}/"
    write_table(folder / "wav.scp", {key: str(path).removeprefix(inside) for key, path in audio.items()})


def write_listed_audio(folder: Path, files: Sequence[Path], root: Path | None = None) -> None:
    """Noises or room responses, which are numbered since their names repeat."""
    _write_wav_scp(
        folder, {f"{number:06}-{recording_id(file)}": file for number, file in enumerate(files)}, root
    )


def read_listed_audio(folder: Path) -> dict[str, Path]:
    """One of our own wav.scp files, or nothing if the folder is absent."""
    return read_wav_scp(folder / "wav.scp", OWN_ENCODING) if folder.is_dir() else {}


def write_utterances(folder: Path, utterances: Sequence[Utterance], root: Path | None = None) -> None:
    recording_of: dict[Path, str] = {}
    by_speaker: dict[str, list[str]] = {}
    for utterance in sorted(utterances, key=lambda utterance: utterance.id):
        recording_of.setdefault(utterance.audio, utterance.id)
        by_speaker.setdefault(utterance.speaker, []).append(utterance.id)
    _write_wav_scp(folder, {recording: audio for audio, recording in recording_of.items()}, root)
    write_table(
        folder / "segments", {u.id: f"{recording_of[u.audio]} {u.start:.6f} {u.end:.6f}" for u in utterances}
    )
    write_table(folder / "utt2spk", {utterance.id: utterance.speaker for utterance in utterances})
    write_table(folder / "spk2utt", {speaker: " ".join(own) for speaker, own in by_speaker.items()})


def read_utterances(
    folder: Path, encoding: str | None = OWN_ENCODING, audio: Mapping[str, Path] | None = None
) -> list[Utterance]:
    """`audio` stands for wav.scp where that has been read already."""
    for name in ("wav.scp", "utt2spk"):
        if not (folder / name).is_file():
            raise UserError(f"{folder} has no {name}. A Kaldi directory of speech needs wav.scp and utt2spk.")
    audio = audio or read_wav_scp(folder / "wav.scp", encoding)
    speakers = read_table(folder / "utt2spk", encoding)
    listing = folder / "segments"
    if listing.exists():
        segments = read_segments(listing, encoding)
    else:
        listing, segments = folder / "wav.scp", {key: Segment(key, 0.0, None) for key in audio}

    if unpaired := sorted(segments.keys() ^ speakers.keys()):
        raise UserError(
            f"{listing} and {folder / 'utt2spk'} must list the same utterances, but {len(unpaired)} "
            f"stand in only one of them, first '{unpaired[0]}'. Add or remove those lines."
        )
    for key, segment in segments.items():
        if segment.recording not in audio:
            raise UserError(f"{listing}: '{key}' is in recording '{segment.recording}'. Add that to wav.scp.")
    return [
        Utterance(key, speakers[key], audio[segment.recording], segment.start, segment.end)
        for key, segment in sorted(segments.items())
    ]


def write_recordings(folder: Path, recordings: Sequence[Recording], root: Path | None = None) -> None:
    _write_wav_scp(folder, {recording.id: recording.audio for recording in recordings}, root)
    write_table(folder / "reco2dur", {recording.id: repr(recording.seconds) for recording in recordings})
    write_table(folder / "reco2num_spk", {r.id: str(len(labels_of(r.turns))) for r in recordings})
    turns = {recording.id: recording.turns for recording in recordings}
    write_rttm(folder / "rttm", turns)
    write_json(folder / "turns.json", turns)  # RTTM rounds times and cannot hold a label with a space
    if regions := {r.id: r.regions for r in recordings if r.regions is not None}:
        write_json(folder / "regions.json", regions)
        write_uem(folder / "uem", {r.id: regions.get(r.id, [(0.0, r.seconds)]) for r in recordings})


def read_recordings(folder: Path) -> list[Recording]:
    """The recordings that `write_recordings` listed, or none if the folder is absent."""
    if not folder.is_dir():
        return []
    turns = read_json(folder / "turns.json", dict)
    stored = read_json(folder / "regions.json", dict) if (folder / "regions.json").exists() else {}
    try:
        audio, seconds = read_listed_audio(folder), read_table(folder / "reco2dur", OWN_ENCODING)
        if not audio.keys() == seconds.keys() == turns.keys():
            raise ValueError("they list different recordings")
        regions = {key: [(start, end) for start, end in spans] for key, spans in stored.items()}
        return [
            Recording(key, path, list(map(Turn._make, turns[key])), float(seconds[key]), regions.get(key))
            for key, path in audio.items()
        ]
    except (UserError, ValueError, TypeError) as error:
        raise damaged(folder, "its wav.scp, reco2dur and turns.json do not agree") from error


def real_and_simulated(inputs: Mapping[str, Path], subset: str) -> list[Recording]:
    """A subset's recordings from stage 1 and, if the recipe has it, stage 2. `inputs` is a step's own."""
    simulated = read_recordings(inputs["simulate"] / subset) if "simulate" in inputs else []
    return read_recordings(inputs["prepare"] / "recordings" / subset) + simulated
