"""Checkpoints as FunASR saves them, with seeded random weights, and funasr 0.8.8 itself as an oracle.

`oracle` installs it on first use into .funasr_cache/, or into the folder that FRAMETK_FUNASR names. It stays out
of the environment, since it pins old libraries.
"""

import argparse
import functools
import os
import subprocess
import sys
import types
import warnings
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import torch
import yaml
from support import ROOT

from frametk.diarization.evidence import Evidence
from frametk.frontend.signal import Signal

_PACKAGES = ("funasr==0.8.8", "humanfriendly==10.0", "kaldiio", "torch_complex", "six", "pytorch_wpe")
# SOND imports these without using them, and they need a dozen more packages.
_UNUSED = (
    "funasr.tasks.diar",
    *(f"funasr.build_utils.build_{task}_model" for task in ("asr", "lm", "pretrain", "punc", "vad", "ss")),
)
_FEATURES = {"fs": 16000, "window": "povey", "n_mels": 80, "frame_length": 25, "frame_shift": 10}
_FEATURES |= {"lfr_m": 1, "lfr_n": 1, "dither": 0.0, "snip_edges": False}


@functools.cache
def oracle():
    folder = Path(os.environ.get("FRAMETK_FUNASR", ROOT / ".funasr_cache"))
    if not (folder / "funasr").is_dir():
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder]
        subprocess.run([*install, *_PACKAGES], check=True)
    sys.path.append(str(folder))
    sys.modules.update({name: MagicMock() for name in _UNUSED})
    np.row_stack = np.vstack  # noqa: NPY201, the name that numpy has dropped
    with warnings.catch_warnings(action="ignore"):
        from funasr.bin.diar_infer import Speech2DiarizationSOND
        from funasr.bin.sv_infer import Speech2Xvector
        from funasr.build_utils.build_model import build_model

    return types.SimpleNamespace(
        sond=lambda folder: Speech2DiarizationSOND(folder / "sond.yaml", str(folder / "sond.pth")),
        xvector=lambda folder: Speech2Xvector(folder / "sv.yaml", str(folder / "sv.pth")),
        build=lambda task, settings: build_model(argparse.Namespace(task_name=task, **settings)),
    )


def settings(tiny=False):
    """sond.yaml and sv.yaml. Unless `tiny`, the first has the published values."""
    size, wide, slots, most = (8, 16, 4, 2) if tiny else (256, 512, 16, 4)
    narrow = {
        "layers_in_block": [1, 2, 1, 1],
        "filters_in_block": [2, 4, 8, 16],
        "num_nodes_pooling_layer": 6,
    }
    body, head = (narrow, {"num_nodes_resnet1": size, "num_nodes_last_layer": size}) if tiny else ({}, {})
    classes = [str(mask) for mask in range(2**slots) if mask.bit_count() <= most]
    shared = dict.fromkeys(("init", "input_size", "cmvn_file", "specaug", "normalize"))
    shared |= {"frontend": "wav_frontend", "frontend_conf": dict(_FEATURES), "encoder": "resnet34"}
    sond = {
        "model": "sond",
        "token_list": classes,
        "model_conf": {"lsm_weight": 0.1, "length_normalized_loss": True, "max_spk_num": slots},
        "encoder_conf": {"pooling_type": "window_shift", "pool_size": 20, "stride": 1} | body | head,
        "speaker_encoder": "conv",
        "speaker_encoder_conf": dict.fromkeys(("input_units", "num_units", "out_units"), size)
        | {"num_layers": 3, "kernel_size": 1, "dropout_rate": 0.0, "auxiliary_states": False},
        "ci_scorer": "dot",
        "ci_scorer_conf": {},
        "cd_scorer": "san",
        "cd_scorer_conf": {"input_size": 2 * size, "output_size": wide, "linear_units": 2 * wide}
        | {"out_units": 1, "attention_heads": 4, "num_blocks": 2 if tiny else 4, "input_layer": "null"}
        | {"dropout_rate": 0.0, "pos_enc_class": None, "normalize_before": True},
        "decoder": "fsmn",
        "decoder_conf": {"in_units": 2 * slots, "out_units": len(classes), "filter_size": 31}
        | {"fsmn_num_layers": 2 if tiny else 6, "dnn_num_layers": 1}
        | {"num_memory_units": wide, "ffn_inner_dim": wide},
    }
    speaker = {"model": "espnet", "model_conf": {}, "token_list": list("abc"), "pooling_type": "statistic"}
    speaker |= {"encoder_conf": dict(body), "decoder": "dense", "decoder_conf": dict(head)}
    return {"sond": shared | sond, "sv": shared | speaker}


def shapes_in_funasr(tiny=False):
    built = {
        name: oracle().build({"sond": "diar"}.get(name, name), own) for name, own in settings(tiny).items()
    }
    return {name: {key: list(own.shape) for key, own in built[name].state_dict().items()} for name in built}


def write_models(folder, shapes, tiny=False):
    rng = np.random.default_rng(0)

    def drawn(name, shape):
        if name.endswith("num_batches_tracked"):
            return torch.tensor(7)
        if len(shape) > 1:  # log energies are about 15, and the rest stays near 1, as it does once trained
            gain = 0.05 if "pre_conv" in name else 0.5 if ".conv2." in name else 1
            return torch.tensor(rng.normal(0, gain * np.prod(shape[1:]) ** -0.5, shape)).float()
        is_scale = name.endswith(("weight", "running_var"))
        return torch.tensor(rng.uniform(0.6, 1.4, shape) if is_scale else rng.normal(0, 0.2, shape)).float()

    folder.mkdir(parents=True, exist_ok=True)
    for name, own in settings(tiny).items():
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(own))
        torch.save({key: drawn(key, shape) for key, shape in shapes[name].items()}, folder / f"{name}.pth")
    return folder


def funasr_turns(sond, samples, profiles):
    """(slot, first, stop) in frames of 10 ms, as FunASR's AliMeeting recipe decodes speech without pauses."""
    model, waveform = sond.diar_model, torch.from_numpy(samples)[None]
    features = model.frontend(waveform, torch.tensor([len(samples)]))[0][0]
    front_end, model.frontend = model.frontend, None  # the recipe cuts its chunks from the features
    votes = np.full((len(features) // 400 + 1, len(features) + 7, 16), np.nan)
    for number, first in enumerate(range(0, max(len(features) - 1200, 1), 400)):
        labels, _ = sond(features[first : first + 1600], profiles, "pse_labels")
        votes[number, first : first + len(labels)] = sond.seq2arr(labels, 16)
    model.frontend = front_end
    activity = np.nanmean(votes[:, : -(-len(features) // 8) * 8], axis=0) > 0.5
    turns = sond.calc_spk_turns(sond.smooth_multi_labels(activity.astype(int)), list(range(16)))
    return sorted(
        (slot, at, at + length) for slot, at, length in turns if length > 10 and slot < len(profiles)
    )


def our_turns(diarizer, samples, profiles):
    """The same from an imported model."""
    embedder = diarizer.embedder
    signal = Signal(samples, embedder.extractor, level=True)
    frames = embedder.network.output_frames(embedder.extractor.front_end.frames_in(len(samples)))
    seconds, size = frames * embedder.grid.step_seconds, embedder.size
    evidence = Evidence(
        np.zeros((frames, size)), np.ones((frames, 3)), embedder.grid, seconds, np.eye(size, dtype=np.float32)
    )
    evidence = diarizer.sond.with_encoded(evidence, signal, embedder)
    activity = diarizer.scores(evidence, profiles).activity(evidence, diarizer.decisions)
    turns = embedder.grid.turns(activity, range(len(profiles)), seconds)
    return sorted((slot, round(100 * start), round(100 * end)) for start, end, slot in turns)
