"""FunASR's SOND and x-vector checkpoints as a packed model. Only tensors and plain YAML are read."""

import itertools
import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, cast

import safetensors.torch
import torch
import yaml
from pydantic import Field
from torch import Tensor

from frametk.diarization.decoding import Decisions
from frametk.diarization.pipeline import Diarizer
from frametk.diarization.settings import Analysis
from frametk.diarization.sond.model import SondModel
from frametk.errors import UserError
from frametk.files import walk_files
from frametk.frontend.cmvn import Cmvn
from frametk.frontend.extractor import FeatureExtractor
from frametk.frontend.settings import FbankSettings, as_dict
from frametk.models.network import Network, Shape, build_network
from frametk.models.powerset import power_set
from frametk.models.sond_base import SondNetwork
from frametk.packing.packed import PackedModel
from frametk.packing.ready import BUILTIN
from frametk.parts import Spec
from frametk.progress import say
from frametk.speaker.embedder import NetworkEmbedder
from frametk.validation import checked
from frametk.values import Between, NonNegative

_CHUNK_SECONDS = 16.0
# FunASR takes two x-vectors for one person from this cosine on. The merge threshold is scaled to that.
_DECISIONS = Decisions(sond_passes=1, merge_threshold=0.04, enrolled_threshold=0.9465)
# Far above any published model's, and low enough that one damaged number cannot fill the memory.
_Size = Annotated[int, Between(1, 8192)]
_Depth = Annotated[int, Between(1, 64)]
_Blocks = Annotated[list[_Depth], Field(min_length=1, max_length=5)]
_Channels = Annotated[list[_Size], Field(min_length=1)]

# Settings that change the network: the value that frametk has, and FunASR's default if that is another.
_FIXED: dict[str, tuple[Any, ...]] = {
    "frontend": ("wav_frontend", None),
    "encoder": ("resnet34",),
    **dict.fromkeys(("input_size", "normalize", "cmvn_file", "frontend_conf.cmvn_file"), (None,)),
    **dict.fromkeys(("frontend_conf.upsacle_samples", "encoder_conf.use_head_conv"), (True,)),
    "encoder_conf.use_head_maxpool": (False,),
}
_FIXED_IN_SOND = _FIXED | {
    "model_conf.normalize_speech_speaker": (False,),
    "encoder_conf.pooling_type": ("window_shift",),
    "encoder_conf.embedding_node": ("resnet1_dense",),
    "speaker_encoder": ("conv", None),
    "speaker_encoder_conf.num_layers": (3,),
    "speaker_encoder_conf.activation": ("tanh",),
    **{f"speaker_encoder_conf.{key}": (False,) for key in ("out_norm", "out_residual", "include_batchnorm")},
    "ci_scorer": ("dot", None),
    "cd_scorer": ("san", None),
    "cd_scorer_conf.input_layer": ("null", "conv2d"),
    "cd_scorer_conf.normalize_before": (True,),
    "cd_scorer_conf.concat_after": (False,),
    "decoder": ("fsmn",),
    "decoder_conf.shift": (0,),
    **dict.fromkeys(("encoder_conf.stride", "decoder_conf.dnn_num_layers"), (1,)),
}
# From the name of one of frametk's tensors to FunASR's, in turn.
_NAMES = {
    r"^encoder\.stem_norm": "encoder.pre_conv_bn",
    r"^encoder\.stem": "encoder.pre_conv",
    r"^encoder\.groups\.(\d+)\.(\d+)\.norm": r"encoder.block_\1.layer_\2.bn",
    r"^encoder\.groups\.(\d+)\.": r"encoder.block_\1.layer_",
    r"shortcut_norm": "bn_sc",
    r"shortcut": "conv_sc",
    r"^encoder\.last_norm": "encoder.resnet0_bn",
    r"^encoder\.last": "encoder.resnet0_dense",
    r"^encoder\.head": "encoder.resnet1_dense",
    r"^speaker_layers\.(\d+)": r"speaker_encoder.cnn_a.\1.conv1d",
    r"^speaker_output": "speaker_encoder.conv_out",
    r"\.qkv": ".self_attn.linear_q_k_v",
    r"\.mix": ".self_attn.linear_out",
    r"\.up\.": ".w_1.",
    r"\.down\.": ".w_2.",
    r"^(attention\.\d+)\.w_": r"\1.feed_forward.w_",
    r"^attention": "cd_scorer.encoders",
    r"^scorer_norm": "cd_scorer.after_norm",
    r"^scorer_head": "cd_scorer.output_linear",
    r"^fsmn\.(\d+)\.memory": r"decoder.fsmn_layers.\1.memory.fsmn_block",
    r"^fsmn\.(\d+)": r"decoder.fsmn_layers.\1.ffn",
    r"^dense": "decoder.dnn_layers.0",
    r"^head": "decoder.conv1d",
}
_SPEAKER_NAMES = _NAMES | {r"^encoder\.head": "decoder.resnet1_dense"}
_AFTER_THE_EMBEDDING = re.compile(r"(en|de)coder\.(resnet1_bn|resnet2_dense|resnet2_bn|output_dense)\.")


def _find(folder: Path, *names: str) -> Path:
    """The nearest to the top, since FunASR's recipe links the files there."""
    found = sorted(
        (file for file in walk_files(folder) if file.name in names), key=lambda file: len(file.parts)
    )
    if not found:
        raise UserError(
            f"{folder} has no {names[0]}. It needs SOND's sond.pth and sond.yaml, and the x-vector model's sv.pth "
            "and sv.yaml, in any of its folders."
        )
    if others := [
        own for own in found if len(own.parts) == len(found[0].parts) and own.resolve() != found[0].resolve()
    ]:
        raise UserError(f"Both {found[0]} and {others[0]} could be meant. Move one away.")
    return found[0]


class _Settings:
    def __init__(self, path: Path, fixed: dict[str, tuple[Any, ...]]) -> None:
        self.path = path
        try:
            self._tree = dict(yaml.safe_load(path.read_bytes()))
        except (yaml.YAMLError, TypeError, ValueError, RecursionError) as error:
            reason = " ".join(str(error).split())[:200]
            raise UserError(
                f"{path} does not hold FunASR's settings ({reason}). Download it again."
            ) from error
        for key, values in fixed.items():
            if (own := self._value(key, values[-1])) != values[0]:
                raise UserError(
                    f"{path}: {key} is {own!r:.60}, but only the AliMeeting model's {values[0]!r} can be imported."
                )

    def _value(self, key: str, default: Any) -> Any:
        section, _, name = key.rpartition(".")
        tree = self._tree.get(section) if section else self._tree
        value = tree.get(name, default) if isinstance(tree, dict) else default
        # With YAML's aliases, a few nested lists can hold themselves, or millions of values.
        if any(isinstance(own, list | dict) for own in (value if isinstance(value, list) else [value])):
            raise UserError(f"{self.path}: {key} holds neither a value nor a list of values. Correct it.")
        return value

    def get(self, key: str, default: Any = None, hint: Any = _Size) -> Any:
        """`default` is FunASR's."""
        return checked(self._value(key, default), hint, f"{self.path}: {key}")

    def front_end(self) -> FbankSettings:
        own = {
            "kind": "fbank",
            "sample_rate": self._value("frontend_conf.fs", 16000),
            "num_mel_bins": self.get("frontend_conf.n_mels", 80),
            "num_ceps": 13,
            "frame_length_seconds": self.get("frontend_conf.frame_length", 25) / 1000,
            "frame_shift_seconds": self.get("frontend_conf.frame_shift", 10) / 1000,
            "dither_seed": 0,
            "levelled": False,
        }
        for key, default in {
            "window": "hamming",
            "dither": 1.0,
            "lfr_m": 1,
            "lfr_n": 1,
            "snip_edges": True,
        }.items():
            own[key] = self._value(f"frontend_conf.{key}", default)
        return checked(own, FbankSettings, f"{self.path}: frontend_conf")

    def encoder(self, head: str, pooled_frames: int) -> Spec:
        """`head` is the section that has the embedding's layer."""
        channels = self.get("encoder_conf.filters_in_block", [32], _Channels)[0]
        return {
            "_target_": "xvector",
            "blocks": self.get("encoder_conf.layers_in_block", [3, 4, 6, 3], _Blocks),
            "channels": checked(channels, Annotated[int, Between(1, 256)], f"{self.path}: the first filters"),
            "pooled_frames": pooled_frames,
            "embedding_size": self.get(f"{head}.num_nodes_resnet1", 256),
            "pooled_channels": self.get("encoder_conf.num_nodes_pooling_layer", 256),
        }

    def sond(self) -> Spec:
        slots = self.get("model_conf.max_spk_num", 16, Annotated[int, Between(1, 32)])
        masks = list(map(str, self.get("token_list", None, list[str | int])))
        counts = list(itertools.accumulate(math.comb(slots, size) for size in range(slots + 1)))
        # The number of classes says how many may speak at once.
        coding = power_set(slots, counts.index(len(masks)) if len(masks) in counts[1:] else 1)
        if masks != [str(mask) for mask in coding.members @ [1 << slot for slot in range(slots)]]:
            raise UserError(
                f"{self.path}: token_list is not a power set of {slots} speakers in rising order."
            )
        return {
            "_target_": "funasr_sond",
            "encoder": self.encoder("encoder_conf", self.get("encoder_conf.pool_size", 20)),
            "max_speakers": slots,
            "max_overlap": coding.max_overlap,
            "attention_size": self.get("cd_scorer_conf.output_size", 256),
            "attention_inner_size": self.get("cd_scorer_conf.linear_units", 2048),
            "attention_blocks": self.get("cd_scorer_conf.num_blocks", 6, _Depth),
            "attention_heads": self.get("cd_scorer_conf.attention_heads", 4),
            "fsmn_size": self.get("decoder_conf.num_memory_units", 512),
            "fsmn_inner_size": self.get("decoder_conf.ffn_inner_dim", 2048),
            "fsmn_layers": self.get("decoder_conf.fsmn_num_layers", None, _Depth),
            "fsmn_taps": self.get("decoder_conf.filter_size"),
            "label_smoothing": self.get("model_conf.lsm_weight", 0.1, NonNegative),
            "scorer_loss_weight": self.get("model_conf.inter_score_loss_weight", 0.0, NonNegative),
            "similarity_loss_weight": self.get(
                "model_conf.speaker_discrimination_loss_weight", 1.0, NonNegative
            ),
        }


def _tensors(path: Path) -> dict[str, Tensor]:
    try:
        return {str(name): own.detach() for name, own in torch.load(path, "cpu", weights_only=True).items()}
    except Exception as error:  # the unpickler raises whatever a damaged file leads it to
        raise UserError(
            f"{path} is not a checkpoint of tensors alone ({type(error).__name__}), and nothing else is read. "
            "If it is small or cut short, download it again; a git clone needs Git LFS."
        ) from error


def _listed(names: list[str]) -> str:
    return ", ".join(names[:20]) + f" and {len(names) - 20} more" * (len(names) > 20)


def _network(spec: Spec, shape: Shape, path: Path, settings: Path) -> tuple[Network, dict[str, Tensor]]:
    """Also the file's tensors that no output depends on."""
    try:
        network, left = build_network(spec, shape).eval(), _tensors(path)
    except (ValueError, RuntimeError) as error:
        raise UserError(f"{settings} describes no network ({error}). Download it again.") from error
    prefix, names = ("", _NAMES) if isinstance(network, SondNetwork) else ("encoder.", _SPEAKER_NAMES)
    faults: dict[str, list[str]] = {"Missing": [], "Of another shape": [], "Not finite": []}
    for name, own in network.state_dict().items():
        name = prefix + name
        for ours, theirs in names.items():
            name = re.sub(ours, theirs, name)
        if (given := left.pop(name, None)) is None:
            faults["Missing"].append(name)
        elif given.squeeze().shape != own.squeeze().shape:  # FunASR's dense layers are convolutions
            faults["Of another shape"].append(f"{name} {tuple(given.shape)}")
        elif not given.isfinite().all():
            faults["Not finite"].append(name)
        else:  # our maps have frequency before time
            own.copy_(given.mT if given.ndim == 4 else given.reshape(own.shape))
    strange = [name for name in left if not _AFTER_THE_EMBEDDING.match(name)]
    if any(faults.values()):
        found = " ".join(
            f"{kind}: {_listed(own)}." for kind, own in (faults | {"Left over": strange}).items() if own
        )
        raise UserError(f"{path} does not fit {settings.name}. {found} Take both files from the same model.")
    layers = sorted({name.rpartition(".")[0] for name in left.keys() - strange})
    say(f"  {path.name}: {len(network.state_dict())} tensors are in use")
    for kind, listed in {"unused, as in FunASR": layers, "left over, and unknown": strange}.items():
        if listed:
            say(f"    {kind}: {_listed(listed)}")
    return network, {f"{path.stem}.{name}": own.contiguous().clone() for name, own in left.items()}


def import_funasr(source: Path, folder: Path) -> None:
    """Into an empty folder. Speech and overlap for the first pass come from `builtin`'s detector."""
    weights, speaker_weights = _find(source, "sond.pth", "sond.pb"), _find(source, "sv.pth", "sv.pb")
    settings = _Settings(_find(source, "sond.yaml"), _FIXED_IN_SOND)
    speaker_settings = _Settings(_find(source, "sv.yaml"), _FIXED)
    features, spec, theirs = settings.front_end(), settings.sond(), speaker_settings.front_end()
    speaker_spec = speaker_settings.encoder("decoder_conf", spec["encoder"]["pooled_frames"])
    # Neither dither nor the frames at the ends change what an x-vector means.
    ours = as_dict(replace(features, dither=theirs.dither, snip_edges=theirs.snip_edges))
    others = [key for key, value in as_dict(theirs).items() if ours[key] != value]
    if others := others + ["embedding size"] * (
        speaker_spec["embedding_size"] != spec["encoder"]["embedding_size"]
    ):
        raise UserError(
            f"{speaker_settings.path} and {settings.path.name} differ in {', '.join(others)}. Give the x-vector "
            "model that this SOND was trained with."
        )
    extractor = FeatureExtractor(features)
    unchanged = Cmvn.of(torch.tensor([[-1.0], [1.0]]).expand(2, extractor.size).numpy())  # mean 0, variance 1
    shape = Shape(features.sample_rate, 1, extractor.size)
    network, unused = _network(spec, shape, weights, settings.path)
    speaker, more = _network(speaker_spec, shape, speaker_weights, speaker_settings.path)

    builtin = PackedModel.load(BUILTIN, torch.device("cpu"))
    model = PackedModel(builtin.classifier, builtin.decoder)  # without what was measured for its embedder
    sizes = spec["max_speakers"], spec["max_overlap"]
    model.diarizer = Diarizer(
        model.classifier,
        NetworkEmbedder(speaker, extractor.with_cmvn(unchanged), _CHUNK_SECONDS),
        sond=SondModel(cast(SondNetwork, network), _CHUNK_SECONDS, *sizes, decoding="funasr"),
        decisions=_DECISIONS,
        analysis=Analysis(wccn=False),
    )
    (folder / "unused.safetensors").write_bytes(safetensors.torch.save(unused | more))
    model.save(folder)
