"""A diarization recipe whose every stage takes a moment."""

import json
import shutil

from corpus_support import write_meeting
from support import copy_recipe

STAGES = range(8)
_TRAIN = {"steps": 4, "batch_size": 2, "chunk_seconds": 1.0, "evaluations": 2}
_SETTINGS = {
    "defaults": ["diarization", {"override osd/model": "small"}, "_self_"],
    "corpus": {"script": "meetings"},
    "runtime": {"jobs": 1, "device": "cpu", "precision": "float32"},
    "simulate": {"train_meetings": 3, "meeting_seconds": 5},
    "speaker": {
        "model": {"stem": [[4, 2, 4], [4, 2, 4]], "channels": 16, "hidden_size": 16, "embedding_size": 16},
        "train": _TRAIN,
    },
    "osd": {"model": {"stem": [[4, 2, 4], [4, 2, 4]], "channels": 16, "dilations": [1]}, "train": _TRAIN},
    "sond": {"model": {"channels": 8}, "train": _TRAIN},
}


def write_corpus(folder):
    for split, count in (("train", 3), ("dev", 2), ("test", 1)):
        for number in range(count):
            write_meeting(folder / split, f"{split}{number}")
    return folder


def write_recipe(folder, corpus, /, **sections):
    recipe = copy_recipe("demo", folder)
    settings = _SETTINGS | {"corpus": _SETTINGS["corpus"] | {"dir": str(corpus)}} | sections
    (recipe / "conf/config.yaml").write_text(json.dumps(settings))
    return recipe


def take_output(recipe, *steps):
    """The files that the steps made, by name. They are then deleted, so that the steps run again."""
    files = {}
    for step in steps:
        folder = (recipe / "exp/default/stages" / step).resolve(strict=True)
        files |= {f"{step}/{p.relative_to(folder)}": p.read_bytes() for p in folder.rglob("*") if p.is_file()}
        shutil.rmtree(folder)
    return files
