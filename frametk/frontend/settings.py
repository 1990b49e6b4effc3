"""The schema of the `frontend` section, and of a model's own, such as `osd.frontend`."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any, TypeGuard

from pydantic import GetPydanticSchema, ValidatorFunctionWrapHandler
from pydantic_core import core_schema

from frametk.timeline import FrameGrid
from frametk.validation import checked
from frametk.values import Between, Count, Natural, NonNegative, OneOf

_SampleRate = Annotated[int, Between(4000, 1_000_000)]
SSL_WEIGHTS = ("model.safetensors", "pytorch_model.bin")  # an encoder has one of them


@dataclass
class FbankSettings:
    kind: Annotated[str, OneOf("fbank", "logmel", "mfcc")]
    sample_rate: _SampleRate
    num_mel_bins: Annotated[int, Between(4, 512)]
    num_ceps: Count
    frame_length_seconds: Annotated[float, Between(0.0002, 1)]
    frame_shift_seconds: Annotated[float, Between(0.0001, 1)]
    window: Annotated[str, OneOf("hamming", "hanning", "povey", "rectangular")]
    dither: NonNegative
    dither_seed: Natural
    lfr_m: Annotated[int, Between(1, 100)]
    lfr_n: Annotated[int, Between(1, 100)]
    low_hertz: NonNegative = 20.0
    snip_edges: bool = True  # Kaldi's; without it, frames are centred on the hops, and the ends are mirrored
    levelled: bool = True  # false keeps the recording's own level, for networks that learned elsewhere

    @property
    def length_samples(self) -> int:
        return int(self.frame_length_seconds * self.sample_rate + 1e-6)

    @property
    def hop_samples(self) -> int:
        return int(self.frame_shift_seconds * self.sample_rate + 1e-6)

    @property
    def grid(self) -> FrameGrid:
        """Of the analysis frames, before LFR."""
        centre = self.length_samples / 2 - self.lead_samples
        return FrameGrid(self.hop_samples / self.sample_rate, centre / self.sample_rate)

    @property
    def lead_samples(self) -> int:
        """Of the first frame, before the recording."""
        return 0 if self.snip_edges else self.length_samples // 2 - self.hop_samples // 2

    def frames_in(self, samples: int) -> int:
        """Whole frames only."""
        return max(0, 1 + (samples - self.length_samples) // self.hop_samples)


def standard_fbank(sample_rate: int) -> FbankSettings:
    """Kaldi's frames of 25 ms every 10 ms, on which labels lie where no front end gives them frames."""
    return FbankSettings("fbank", sample_rate, 80, 13, 0.025, 0.01, "hamming", 0.0, 0, 1, 1)


class PartSettings(dict[str, Any]):
    """Any other front end: its `_target_`, and the arguments of that class."""

    @property
    def sample_rate(self) -> int:
        return self["sample_rate"]


def waveform_at(sample_rate: int) -> PartSettings:
    return PartSettings(_target_="waveform", sample_rate=sample_rate)


def is_ssl(settings: object) -> TypeGuard[PartSettings]:
    return isinstance(settings, dict) and settings.get("_target_") == "ssl"


def _either(value: Any, as_fbank: ValidatorFunctionWrapHandler) -> Any:
    if not (isinstance(value, dict) and "_target_" in value):
        return as_fbank(value)
    checked(value.get("sample_rate"), _SampleRate, f"The sample_rate of the front end {value['_target_']}")
    return PartSettings(value)


FrontendSettings = Annotated[
    FbankSettings | PartSettings,
    GetPydanticSchema(
        lambda _, schema_of: core_schema.no_info_wrap_validator_function(_either, schema_of(FbankSettings))
    ),
]


def as_dict(settings: FrontendSettings) -> dict[str, Any]:
    return asdict(settings) if isinstance(settings, FbankSettings) else dict(settings)


def with_whole_frontends(config: dict[str, Any]) -> dict[str, Any]:
    """A model's `frontend` holds a whole front end, or changes to the recipe's. Equal to that, it becomes null."""
    shared, whole = config.get("frontend"), {}
    for name, section in config.items():
        if (
            isinstance(shared, dict)
            and isinstance(section, dict)
            and isinstance(own := section.get("frontend"), dict)
        ):
            is_other = "_target_" in own or ("_target_" in shared and "kind" in own and "kind" not in shared)
            own = own if is_other else shared | own
            whole[name] = section | {"frontend": None if own == shared else own}
    return config | whole
