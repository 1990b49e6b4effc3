"""Stage 8 reuses what stage 7 and tuning have worked out on dev, and still reports the packed model's results."""

import json
import shutil
from collections import Counter

import pytest
from broken_runs import TINY
from support import copy_recipe, run_through

from frametk import load
from frametk.data.lists import read_recordings
from frametk.diarization.pipeline import Diarizer
from frametk.formats.rttm import write_rttm


@pytest.mark.slow
def test_the_networks_run_once_on_dev(tmp_path, frametk, monkeypatch):
    recipe, calls, analyse = copy_recipe("demo", tmp_path), Counter(), Diarizer.analyse
    settings = (*TINY["demo"], "runtime.jobs=1", "simulate.test_meetings=1")
    run_through(frametk, recipe, range(8), *settings)
    stages = recipe / "exp/default/stages"

    def counted(*arguments):
        calls["analyse"] += 1
        return analyse(*arguments)

    def decoded():
        run_through(frametk, recipe, [8])
        return {path: path.read_bytes() for path in (stages / "decode").rglob("*") if path.is_file()}

    monkeypatch.setattr(Diarizer, "analyse", counted)
    reused = decoded()
    assert calls["analyse"] == 1  # the test meeting
    shutil.rmtree(stages / "evidence/analyses")
    shutil.rmtree((stages / "decode").resolve())
    assert decoded() == reused
    assert calls["analyse"] == 1 + 3

    model, dev = load(stages / "decode/model"), stages / "decode/sets/dev"
    write_rttm(
        tmp_path / "own.rttm", {each.id: model.diarize(each.audio).turns for each in read_recordings(dev)}
    )
    packed = json.loads((stages / "decode/tuned.json").read_text())["packed"]
    assert (tmp_path / "own.rttm").read_text() == (dev / f"{packed}.rttm").read_text() != ""
