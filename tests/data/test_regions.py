"""Stretches that a UEM leaves out."""

import numpy as np
import pytest
import torch
from corpus_support import SECONDS, write_meeting
from hypothesis import given
from hypothesis import strategies as st
from pyannote.core import Annotation, Segment, Timeline
from support import config_of, copy_recipe, run_stages

from frametk.data.corpus import SPLITS, Recording
from frametk.data.labels import PADDING
from frametk.detection.classifier import OVERLAP_LABELS, Classifier
from frametk.detection.task import OverlapTask
from frametk.frontend.cmvn import Cmvn
from frametk.models.network import Shape, build_network
from frametk.timeline import Turn, merge_spans
from frametk.training.chunks import StoredSet

spans = st.lists(
    st.tuples(st.integers(0, 20), st.integers(1, 8)).map(lambda s: (s[0], s[0] + s[1])), min_size=1
)


@given(spans, spans.map(merge_spans))
def test_labelled_turns_and_times_agree_with_pyannote(turns, regions):
    recording = Recording("r", None, [Turn(*span, str(i)) for i, span in enumerate(turns)], 30, regions)
    annotation, uem = Annotation(), Timeline([Segment(*span) for span in regions])
    for start, end, label in recording.turns:
        annotation[Segment(start, end), label] = label
    cropped = annotation.crop(uem, mode="intersection").itertracks(yield_label=True)
    assert sorted(recording.labelled_turns) == sorted((s.start, s.end, label) for s, _, label in cropped)
    times = np.arange(0.5, 30)
    assert recording.labelled(times).tolist() == [bool(uem.overlapping(time)) for time in times]


def test_training_and_dev_see_only_labelled_frames(frametk, tmp_path):
    for split in SPLITS:
        write_meeting(tmp_path / "corpus" / split, split)
        (tmp_path / "corpus" / split / "uem").write_text(f"{split} 1 4 5.5\n")  # one voice throughout
    done = run_stages(
        frametk,
        copy_recipe("meetings", tmp_path),
        (0, 1, 3, 4),
        f"corpus.dir={tmp_path}/corpus",
        "osd/model=small",
    )
    stages = done.experiment / "stages"
    assert Cmvn.load(stages / "features/cmvn.txt").statistics[0, -1] == 150
    assert (stages / "labels/power_set.tsv").read_text().splitlines()[1:3] == ["0\tsilence\t0", "1\t0\t150"]

    train, dev = (StoredSet(stages / "features", stages / "labels", name) for name in ("train", "dev"))
    for augment in ("osd.waveform_augment=null", "osd.waveform_augment.mix_probability=0"):
        settings = config_of("meetings", "osd/model=small", "osd.train.chunk_seconds=3", augment).osd
        network = build_network(settings.model, Shape.of(train.extractor, 3)).eval()
        model = Classifier(network, train.extractor, SECONDS, list(OVERLAP_LABELS), False, True)
        task = OverlapTask(model, train, dev, None, settings)
        targets = task.batch(np.random.default_rng(0))["targets"]
        counted = targets[..., 0] != PADDING
        assert counted.float().mean(dim=1).tolist() == pytest.approx([0.5] * len(targets), abs=0.03)
        assert (targets[counted] == torch.tensor([1, 0, 0])).all()
        # Calling everything speech is right only within the UEM.
        model.run = lambda inputs, network=network: np.ones((network.output_frames(len(inputs)), 3))
        assert task.evaluate()["speech_f1"] == 1
