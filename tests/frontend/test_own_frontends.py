"""Front ends as parts: a recipe's own, one for each model, and the waveform."""

import json
import re
import shutil

import numpy as np
import pytest
import soundfile
import torch
from broken_runs import TINY
from hypothesis import given
from hypothesis import strategies as st
from support import RATE, ROOT, config_of, copy_recipe, run_through
from untrained import bursts

from frametk import UserError, load
from frametk.experiment.config import load_config
from frametk.experiment.experiment import Experiment
from frametk.frontend.base import FrontEnd
from frametk.frontend.cmvn import Cmvn
from frametk.frontend.extractor import FeatureExtractor
from frametk.frontend.settings import PartSettings, waveform_at
from frametk.frontend.signal import Signal
from frametk.frontend.streaming import StreamingExtractor
from frametk.models.network import Shape, build_network
from frametk.workflows.common import takes_waveform

SOUND = bursts(3).astype(np.float32) / 32768
EVENT_STAGES = (0, 1, 3, 4, 6, 8, 9, 10)
SMALL = ("frontend=spectrum", "frontend.fft_size=64", "runtime.jobs=1")


class Smoothed(FrontEnd):
    """Has weights, and looks at its neighbours."""

    block_samples = 1000

    def __init__(self, sample_rate, hop, length, reach):
        super().__init__(sample_rate, 3, hop, length)
        self.reach_samples = reach * hop
        self.framing = torch.nn.Conv1d(1, 3, length, hop)
        self.smoothing = torch.nn.Conv1d(3, 3, 2 * reach + 1, padding=reach)

    def forward(self, samples):
        assert len(samples) < self.block_samples + 2 * self.reach_samples + self.length_samples + 300
        return self.smoothing(self.framing(samples[None])).T


def smoothed(hop=50, length=80, reach=1):
    spec = PartSettings(
        _target_=f"{__name__}.Smoothed", sample_rate=RATE, hop=hop, length=length, reach=reach
    )
    return FeatureExtractor(spec)


def with_spectrum(name, folder, *edit):
    """A copied recipe with the two files that the docs show."""
    recipe = copy_recipe(name, folder)
    for file, text in re.findall(
        r"```\w+\n# (\S+/spectrum\S+)\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.S
    ):
        (recipe / file).parent.mkdir(exist_ok=True)
        (recipe / file).write_text(text.replace(*edit) if edit else text)
    return recipe


@given(
    st.integers(20, 200), st.integers(1, 200), st.integers(0, 3), st.lists(st.integers(0, 900), max_size=9)
)
def test_pieces_and_blocks_give_the_frames_of_the_whole(hop, length, reach, sizes):
    extractor, samples = smoothed(hop, length, reach), SOUND[: sum(sizes)]
    part, expected = extractor.front_end, torch.zeros(0, 3)
    if len(samples) >= length:
        expected = part.smoothing(part.framing(torch.from_numpy(samples)[None])).T
    stream = StreamingExtractor(extractor)
    pieces = [*map(stream.accept, np.split(samples, np.cumsum(sizes, dtype=int))), stream.finish()]
    torch.testing.assert_close(torch.cat(pieces), expected)
    torch.testing.assert_close(Signal(samples, extractor).features(extractor)[:], expected)


def test_weights_are_stored_and_code_needs_trust(tmp_path):
    extractor = smoothed().with_cmvn(Cmvn.of(np.array([[0.0] * 3, [4.0] * 3])))
    assert torch.equal(extractor.unnormalised(SOUND[:900]), smoothed().unnormalised(SOUND[:900]))
    extractor.front_end.framing.weight.mul_(3)
    extractor.save(tmp_path)
    assert torch.equal(FeatureExtractor.load(tmp_path, trust_code=True)(SOUND[:900]), extractor(SOUND[:900]))
    with pytest.raises(UserError, match=r"Smoothed.*--trust-code"):
        FeatureExtractor.load(tmp_path)


def test_the_front_end_of_the_docs_trains_packs_streams_and_fine_tunes(tmp_path, frametk):
    recipe = with_spectrum("events", tmp_path)
    run_through(frametk, recipe, EVENT_STAGES, *TINY["events"], *SMALL)
    model = shutil.copytree(recipe / "exp/default/model", tmp_path / "model")
    tuning = ("name=tuned", *TINY["events"], f"start_from={model}", "runtime.trust_code=true")
    assert "local.spectrum.Spectrum" in frametk("check", "--stages", 6, *tuning, cwd=recipe).err
    assert "starting from" in run_through(frametk, recipe, EVENT_STAGES[:5], *tuning, *SMALL)
    (recipe / "local/spectrum.py").write_text("")
    assert "features   stale (the code in local/spectrum.py changed" in frametk("status", cwd=recipe).out

    frames = np.lib.stride_tricks.sliding_window_view(SOUND, 64)[::160] * np.hanning(65)[:64]
    features = FeatureExtractor.load(model, trust_code=True).unnormalised(SOUND)
    np.testing.assert_allclose(features.exp(), np.abs(np.fft.rfft(frames)) + 1e-5, atol=1e-5)
    soundfile.write(tmp_path / "a.wav", SOUND, RATE)
    assert "--trust-code" in frametk("detect", model, tmp_path / "a.wav").err
    loaded = load(model, trust_code=True).adjusted(threshold=0.05, min_confidence=0, min_duration_seconds=0)
    assert loaded.probabilities(SOUND, RATE).times[:2] == pytest.approx([0.002, 0.042])
    stream, expected = loaded.stream(RATE), loaded.detect(SOUND, RATE).events
    live = [event for piece in np.array_split(SOUND, 7) for event in stream.accept(piece)] + stream.finish()
    assert expected and [event[:3] for event in sorted(live)] == [event[:3] for event in expected]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("choice", "osd", "speaker"),
    [
        ("frontend=spectrum speaker/model=fbank", "local.spectrum.Spectrum", "local.spectrum.Spectrum"),
        (
            "speaker/frontend=spectrum speaker/model=fbank osd.frontend.sample_rate=8000",
            None,
            "local.spectrum.Spectrum",
        ),
    ],
)
def test_a_diarizer_trains_and_exports_with_it(tmp_path, frametk, choice, osd, speaker):
    recipe = with_spectrum("demo", tmp_path)
    run_through(frametk, recipe, range(11), *TINY["demo"], *choice.split())
    done = frametk("export", recipe / "exp/default/model", "-o", tmp_path / "onnx", "--trust-code")
    assert done.status == 0 and "not exported" in done.err
    networks = json.loads((tmp_path / "onnx/export.json").read_text())["networks"]
    assert [networks[name]["frontend"].get("_target_") for name in ("osd", "speaker")] == [osd, speaker]
    assert networks["speaker"]["inputs"]["features"]["shape"][2] == 129


@pytest.mark.slow
def test_a_speaker_model_trains_with_it(tmp_path, frametk):
    recipe, tiny = with_spectrum("speaker", tmp_path), "speaker.train={steps:4,batch_size:4,evaluations:1}"
    run_through(frametk, recipe, (0, 1, 2, 3, 5, 8, 9, 10), tiny, "speaker/model=fbank", *SMALL[:2])
    shape = json.loads((recipe / "exp/default/model/speaker/network.json").read_text())["shape"]
    assert (shape["planes"], shape["bins"]) == (1, 33)
    assert (recipe / "exp/default/model/local/spectrum.py").exists()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (("fft_size // 2 + 1", "fft_size"), "Give (frames, size)"),
        ((" + 1e-5", ""), "NaN or infinite"),
        (("= samples.unfold", "= (samples / (samples.std() + 0.01)).unfold"), "reach_samples"),
        (("fft_size: 256", "fft_sise: 256"), "Did you mean 'frontend.fft_size'"),
        (("sample_rate: 16000", ""), "sample_rate of the front end"),
        (("Spectrum(FrontEnd)", "Spectrum"), "not a subclass of frametk.frontend.base.FrontEnd"),
        (("def forward", "def other"), "no forward method"),
    ],
)
def test_a_faulty_front_end_is_refused_before_any_work(tmp_path, frametk, edit, message):
    done = frametk("check", "--stages", 0, "frontend=spectrum", cwd=with_spectrum("events", tmp_path, *edit))
    assert done.status == 1 and message in done.err


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("speaker", "frontend=spectrum", "speaker/model=convnet"),
        ("overlap", "osd/frontend=mfcc", "osd/model=convnet"),
        ("meetings", "speaker/frontend=mfcc", "keeps its front end"),
        ("events", "frontend=waveform", "takes features"),
        ("events", "events.frontend=mfcc", "write events/frontend=mfcc"),
        ("events", "events/frontend=mfc", "mfcc"),
        ("events", "events.frontend.window=hann", "events.frontend.window is 'hann'"),
    ],
)
def test_a_choice_that_cannot_work_is_refused(tmp_path, frametk, name, settings, message):
    done = frametk("check", "--stages", 0, *settings.split(), cwd=with_spectrum(name, tmp_path))
    assert done.status == 1 and message in done.err


def test_a_models_front_end_is_another_or_the_recipes_with_changes(tmp_path):
    recipe = with_spectrum("librispeech", tmp_path)
    config = load_config(recipe, ["frontend=lfr", "speaker.frontend.num_mel_bins=40", "osd/frontend=mfcc"])
    found = [
        (own.kind, own.num_mel_bins, own.lfr_m) for own in (config.speaker.frontend, config.osd.frontend)
    ]
    assert found == [("fbank", 40, 5), ("mfcc", 40, 1)]
    config = load_config(recipe, ["frontend=spectrum", "speaker.frontend.fft_size=64", "osd/frontend=fbank"])
    assert config.speaker.frontend == config.frontend | {"fft_size": 64}
    assert config.osd.frontend == config_of("librispeech").frontend

    (recipe / "conf/config.yaml").write_text(
        "defaults: [diarization, {override frontend@speaker.frontend: mfcc}, _self_]\ncorpus: {script: demo}"
    )
    kinds = [load_config(recipe, own).speaker.frontend.kind for own in ([], ["speaker/frontend=logmel"])]
    assert kinds == ["mfcc", "logmel"]


@pytest.mark.parametrize(
    ("before", "change", "changed"),
    [
        ("", "speaker/frontend=mfcc", "voice_cmvn speaker evidence sond"),
        ("", "osd.frontend.num_mel_bins=40", "features labels frames evidence sond"),
        ("", "osd/frontend=fbank", ""),
        ("osd/frontend=mfcc", "frontend.dither=0", "voice_cmvn speaker evidence sond"),
        ("osd/model=pretrained speaker/model=sincnet", "frontend=mfcc", ""),
        ("speaker.from=builtin", "speaker.onnx_hop_seconds=null", "speaker evidence sond"),
    ],
)
def test_a_change_reaches_only_its_model(tmp_path, before, change, changed):
    recipe = copy_recipe("librispeech", tmp_path)
    old, new = (Experiment(recipe, own.split(), recipe).plan() for own in (before, f"{before} {change}"))
    differing = {name for name in new if old[name].folder != new[name].folder}
    assert differing == set(changed.split()) | ({"decode", "score", "pack"} if changed else set())


def test_planning_knows_which_networks_take_the_waveform():
    for file in ROOT.glob("conf/*/model/*.yaml"):
        if (section := file.parts[-3]) != "sond":
            config = config_of("events" if section == "events" else "demo", f"{section}/model={file.stem}")
            spec = getattr(config, section).model
            network = build_network(spec, Shape(RATE, 1, 40, 3))
            assert takes_waveform(spec) == network.takes_waveform, file


@pytest.mark.slow
def test_a_waveform_model_has_no_features_or_cmvn_and_can_be_fine_tuned(tmp_path, frametk):
    recipe = copy_recipe("events", tmp_path)
    (recipe / "conf/events/model").mkdir(parents=True)
    sizes = {"filters": 4, "channels": 4, "hidden_size": 4, "embedding_size": 5}
    (recipe / "conf/events/model/sinc.yaml").write_text(
        json.dumps(config_of("speaker").speaker.model | sizes)
    )
    settings = (*TINY["events"], "events.loss.output=softmax", "runtime.jobs=1")
    run_through(frametk, recipe, EVENT_STAGES, "events/model=sinc", *settings)
    model = recipe / "exp/default/model"
    assert not [*recipe.glob("store/features-*/**/*.npy"), *recipe.glob("store/**/cmvn.txt")]
    assert FeatureExtractor.load(model).settings == waveform_at(RATE)
    log = run_through(frametk, recipe, EVENT_STAGES[:5], "name=tuned", f"start_from={model}", *settings)
    assert "starting from" in log and "features is up to date" in log
