"""A pretrained speech encoder in Hugging Face's format, as a front end: wav2vec 2.0, HuBERT, WavLM or Whisper."""

import functools
import itertools
import math
import pickle
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import safetensors.torch
import torch
from huggingface_hub.errors import StrictDataclassError
from torch import Tensor, nn
from torch.nn import functional

from frametk.errors import UserError
from frametk.files import read_json
from frametk.frontend.base import FrontEnd
from frametk.frontend.settings import SSL_WEIGHTS
from frametk.models import hub
from frametk.values import Between

_FAMILIES = ("wav2vec2", "hubert", "wavlm", "whisper")
_PREPROCESSOR = "preprocessor_config.json"
_USUAL_LAYERS = 5
_CONTEXT_SHARE = 0.1  # of a piece, on each side
_CPU_BATCH_SECONDS = 10  # the maps of more no longer fit a processor's cache
_WHISPER_FFT_SAMPLES, _WHISPER_HOP_SAMPLES = 400, 160


def _file(encoder: str, revision: str | None, *names: str) -> Path:
    """The first of these files that the encoder has."""
    if not Path(encoder).is_dir():
        return hub.fetch_any(encoder, names, revision, "its folder, or another encoder, in frontend.encoder")
    for name in names:
        if (path := Path(encoder, name)).is_file():
            return path
    raise UserError(f"The encoder's folder {encoder} has no {' or '.join(names)}. Copy that from the hub.")


def _transformer(config: dict[str, Any], depth: int | None = None) -> Any:
    """The lowest `depth` layers, without weights."""
    try:
        import transformers
    except ImportError as error:
        raise UserError("The front end ssl needs transformers. Run: pip install 'frametk[ssl]'") from error
    kind: Any = transformers.CONFIG_MAPPING[config["model_type"]]
    # Only the family's own keys. Those that all models share can name code on the hub, such as attention kernels.
    known = kind().to_dict().keys() - transformers.PreTrainedConfig().to_dict().keys()
    try:
        own = kind(**{key: value for key, value in config.items() if key in known})
    except StrictDataclassError as error:
        raise UserError(f"The encoder's config.json is wrong ({error.__cause__}). Correct it.") from error
    own.update({"num_hidden_layers": depth or own.num_hidden_layers, "mask_time_prob": 0.0})
    own.update({"mask_feature_prob": 0.0, "add_adapter": False})
    with torch.device("meta"):
        if own.model_type == "whisper":
            from transformers.models.whisper.modeling_whisper import WhisperEncoder

            return WhisperEncoder(own)
        model = transformers.AutoModel.from_config(own, trust_remote_code=False)
    if own.do_stable_layer_norm:  # its last norm suits only the top layer of the full stack
        model.encoder.layer_norm = nn.Identity()
    return model


class SslEncoder(FrontEnd):
    """A frame is the chosen layers' hidden states side by side, each with mean 0 and variance 1."""

    takes_cmvn = False

    def __init__(
        self,
        sample_rate: int,
        encoder: str,
        revision: str | None = None,
        layers: list[int] | Literal["all"] | None = None,
        fine_tune: bool = False,
        precompute: bool = True,
        piece_seconds: Annotated[float, Between(0.1, 25)] = 5.0,  # with its context, within Whisper's 30
        config: dict[str, Any] | None = None,
    ) -> None:
        """A stored encoder has its `config`, so it needs neither the hub nor the folder that it came from."""
        find = functools.partial(_file, encoder, revision)
        config = config or read_json(find("config.json"), dict)
        if (family := config.get("model_type")) not in _FAMILIES:
            raise UserError(
                f"{encoder} is of type {family}. Choose an encoder of type {', '.join(_FAMILIES)}."
            )
        if "do_normalize" not in config:
            is_bare = Path(encoder).is_dir() and not Path(encoder, _PREPROCESSOR).exists()
            audio = {} if is_bare else read_json(find(_PREPROCESSOR), dict)  # the defaults are transformers'
            config["do_normalize"] = audio.get("do_normalize", family != "whisper")
            if sample_rate != (rate := audio.get("sampling_rate", 16000)):
                raise UserError(f"{encoder} was trained at {rate} Hz. Set its sample_rate to {rate}.")
            config.pop("_name_or_path", None)

        own = _transformer(config).config
        every = list(range(own.num_hidden_layers + 1))
        usual = np.linspace(0, every[-1], _USUAL_LAYERS).round().astype(int).tolist()
        chosen = sorted(set(usual if layers is None else every if layers == "all" else layers))
        if not chosen or not set(chosen) <= set(every):
            raise UserError(
                f"layers is {layers}, but {encoder} has layers 0 to {every[-1]}. List some of those."
            )
        if family == "whisper":  # whose convolutions are centred on every other frame of the spectrum
            hop, length = 2 * _WHISPER_HOP_SAMPLES, _WHISPER_FFT_SAMPLES
        else:
            steps = [math.prod(own.conv_stride[:layer]) for layer in range(len(own.conv_stride) + 1)]
            hop, length = steps[-1], 1 + int(np.dot(np.subtract(own.conv_kernel, 1), steps[:-1]))
        super().__init__(sample_rate, len(chosen) * own.hidden_size, hop, length)

        self.layers, self.stacked, self._find = chosen, len(chosen), find
        self.is_precomputed = precompute and not fine_tune
        self._piece_frames = self.grid.frames_in(piece_seconds)
        self.reach_samples = round(_CONTEXT_SHARE * self._piece_frames) * hop
        name = Path(encoder).name if Path(encoder).is_absolute() else encoder
        self.resolved = {"encoder": name, "layers": chosen, "config": config}
        self.arguments: dict[str, Any] = self.resolved | {
            "sample_rate": sample_rate,
            "precompute": self.is_precomputed,
            "piece_seconds": piece_seconds,
        }
        self.transformer = _transformer(config, max(chosen[-1], 1)).to_empty(device="cpu").eval()
        if family == "whisper":
            from transformers.audio_utils import mel_filter_bank

            bank = mel_filter_bank(length // 2 + 1, own.num_mel_bins, 0, 8000, 16000, "slaney", "slaney")
            self.mel_filters = nn.Buffer(torch.from_numpy(bank.T).float(), persistent=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """For a cluster's tasks. torch refuses to pickle layers with weight normalisation."""
        return functools.partial(SslEncoder, **self.arguments), (), self.state_dict()

    def __setstate__(self, weights: Any) -> None:
        self.load_state_dict(weights)

    def train(self, mode: bool = True) -> "SslEncoder":
        """Never with dropout, or LayerDrop, which would leave out layers that are to be mixed."""
        return super().train(False)

    def load_pretrained(self) -> None:
        path, wanted = self._find(*SSL_WEIGHTS), self.transformer.state_dict()
        try:
            is_pickle = path.suffix == ".bin"
            weights = (
                torch.load(path, "cpu", weights_only=True) if is_pickle else safetensors.torch.load_file(path)
            )
            # The encoder may be part of a recogniser, whose names for its weights are longer.
            first = next(iter(wanted))
            prefix = next(name for name in weights if name.endswith(first)).removesuffix(first)
            inside = {
                name.removeprefix(prefix): own for name, own in weights.items() if name.startswith(prefix)
            }
            if self.transformer.load_state_dict(inside, strict=False).missing_keys:
                raise RuntimeError
        except (
            safetensors.SafetensorError,
            pickle.UnpicklingError,
            EOFError,
            RuntimeError,
            StopIteration,
        ) as error:
            raise UserError(
                f"{path} is not just the weights of the encoder in its config.json. Download both again."
            ) from error

    def _whisper_states(self, samples: Tensor) -> list[Tensor]:
        """As transformers computes them, but without padding the audio to 30 s."""
        model, window = self.transformer, torch.hann_window(_WHISPER_FFT_SAMPLES, device=samples.device)
        with torch.autocast(samples.device.type, enabled=False):
            spectra = torch.stft(
                samples, len(window), _WHISPER_HOP_SAMPLES, window=window, center=False, return_complex=True
            )
            logs = (self.mel_filters @ spectra.abs().square()).clamp(min=1e-10).log10()
            logs = logs.maximum(logs.amax(dim=(1, 2), keepdim=True) - 8) / 4 + 1
        frames = functional.gelu(model.conv2(functional.gelu(model.conv1(logs)))).mT
        states = [frames + model.embed_positions.weight[: frames.shape[1]]]
        for layer in model.layers:
            states.append(layer(states[-1], None))
        return states

    def encode_whole(self, samples: Tensor) -> Tensor:
        """(batch, samples) of a piece at most, as (batch, frames, size)."""
        if self.resolved["config"]["do_normalize"]:
            samples = functional.layer_norm(samples, samples.shape[1:], eps=1e-7)
        if self.transformer.config.model_type == "whisper":
            states = self._whisper_states(samples)
        else:
            states = self.transformer(samples, output_hidden_states=True).hidden_states
        chosen = torch.stack([states[layer] for layer in self.layers], dim=2).float()
        return functional.layer_norm(chosen, chosen.shape[3:]).flatten(2)

    def pieces(self, samples: int) -> list[tuple[slice, slice]]:
        """Equally long stretches of samples, each with those of its frames that count. The others are context.

        Attention's cost grows with the square of the length, and the states depend on the length too. So training
        and inference cut their audio alike, whatever their chunks and windows.
        """
        frames, hop = self.frames_in(samples), self.hop_samples
        context = 2 * self.reach_samples // hop
        count = max(1, -(-(frames - context) // self._piece_frames))
        heard = context + -(-(frames - context) // count)
        starts = np.linspace(0, frames - heard, count).round().astype(int).tolist()
        edges = [0, *((a + heard + b) // 2 for a, b in itertools.pairwise(starts)), frames]
        return [
            (slice(start * hop, (start + heard - 1) * hop + self.length_samples), slice(a - start, b - start))
            for start, (a, b) in zip(starts, itertools.pairwise(edges), strict=True)
        ]

    def extract_batch(self, excerpts: Tensor) -> Tensor:
        """(batch, samples) of any length as (batch, frames, size)."""
        pieces = self.pieces(excerpts.shape[1])
        rows = torch.cat([excerpts[:, heard] for heard, _ in pieces])
        if rows.is_cpu and not torch.compiler.is_compiling():
            count = max(1, _CPU_BATCH_SECONDS * self.sample_rate // rows.shape[1])
            states = torch.cat([self.encode_whole(part) for part in rows.split(count)])
        else:
            states = self.encode_whole(rows)
        states = states.unflatten(0, (len(pieces), -1))
        return torch.cat([states[at][:, kept] for at, (_, kept) in enumerate(pieces)], dim=1)

    def forward(self, samples: Tensor) -> Tensor:
        return self.extract_batch(samples[None])[0]
