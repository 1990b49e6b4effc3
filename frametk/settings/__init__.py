"""The schema of every setting. The defaults, and what each key means, are in conf/."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from frametk.settings.corpus import Corpus
from frametk.settings.report import Report
from frametk.settings.values import Between, Count, Natural, NonNegative, OneOf, Range, Seconds, Share, Speed
from frametk.timeline import FrameGrid

# `_target_`, the import path of a network's class, and the arguments of that class.
NetworkSpec = dict[str, Any]


@dataclass
class Slurm:
    tasks: Count
    partition: str | None
    minutes: Count
    cpus: Count
    memory_gb: Count
    gpus: Natural
    options: dict[str, Any]


@dataclass
class Runtime:
    jobs: Count | None
    processes: Annotated[int, Between(1, 64)]
    batch_workers: Annotated[int, Between(0, 256)] | None
    executor: Annotated[str, OneOf("local", "slurm", "submitit_local")]
    slurm: Slurm
    device: str
    precision: Annotated[str, OneOf("auto", "float32", "bfloat16")]
    log_every: Count
    checkpoint_every: Count
    trust_code: bool


@dataclass
class Voices:
    trim_below_db: NonNegative
    longest_pause_seconds: NonNegative
    held_out_share: Annotated[float, Between(0, 0.5)]


@dataclass
class Acoustics:
    reverb_probability: Share
    rt60_seconds: Range
    direct_to_reverberant_db: Range
    noise_probability: Share
    snr_db: Range
    level_dbfs: Range


@dataclass
class Simulate:
    train_meetings: Count
    held_out_meetings: Count
    dev_meetings: Count
    test_meetings: Count
    meeting_seconds: Annotated[float, Between(5, 3600)]
    min_speakers: Count
    max_speakers: Count
    turn_patterns: list[Path]
    lively_share: Share
    clatter_share: Share
    speeds: Range
    speaker_gain_db: NonNegative
    turn_gain_db: NonNegative
    acoustics: Acoustics


@dataclass
class Frontend:
    kind: Annotated[str, OneOf("fbank", "logmel", "mfcc")]
    sample_rate: Annotated[int, Between(4000, 192000)]
    num_mel_bins: Annotated[int, Between(4, 512)]
    num_ceps: Count
    frame_length_seconds: Annotated[float, Between(0.002, 1)]
    frame_shift_seconds: Annotated[float, Between(0.001, 1)]
    window: Annotated[str, OneOf("hamming", "hanning", "povey", "rectangular")]
    dither: NonNegative
    dither_seed: Natural
    lfr_m: Annotated[int, Between(1, 100)]
    lfr_n: Annotated[int, Between(1, 100)]

    @property
    def length_samples(self) -> int:
        return int(self.frame_length_seconds * self.sample_rate + 1e-6)

    @property
    def hop_samples(self) -> int:
        return int(self.frame_shift_seconds * self.sample_rate + 1e-6)

    @property
    def grid(self) -> FrameGrid:
        """Of the analysis frames, before LFR."""
        return FrameGrid(self.hop_samples / self.sample_rate, self.length_samples / 2 / self.sample_rate)

    def frames_in(self, samples: int) -> int:
        """Whole frames only, as with Kaldi's `snip_edges`."""
        return max(0, 1 + (samples - self.length_samples) // self.hop_samples)


@dataclass
class Labels:
    method: Annotated[str, OneOf("centre", "majority")]
    vote_seconds: Seconds


@dataclass
class PowerSetSize:
    max_speakers: Annotated[int, Between(1, 32)]
    max_overlap: Annotated[int, Between(1, 6)]


@dataclass
class Optim:
    name: Annotated[str, OneOf("muon", "adamw")]
    lr: NonNegative
    weight_decay: NonNegative
    warmup_share: Share
    clip_norm: Annotated[float, Between(1e-6)]


@dataclass
class Train:
    steps: Natural
    batch_size: Count
    chunk_seconds: Seconds
    evaluations: Count
    patience: Count
    accumulation: Annotated[int, Between(1, 4096)] | None
    average_best: Count | None


@dataclass
class FeatureAugment:
    time_masks: Natural
    time_mask_seconds: NonNegative
    frequency_masks: Natural
    frequency_mask_share: Share
    gain: NonNegative
    colour: NonNegative


@dataclass
class Speaker:
    from_: Path | None  # `from` in YAML and on the command line
    hub: str | None
    onnx_hop_seconds: Annotated[float, Between(0.04, 1.5)]
    model: NetworkSpec
    optim: Optim
    train: Train
    speeds: list[Speed]
    margin: Share
    scale: NonNegative
    overlap_probability: Share
    acoustics: Acoustics
    augment: FeatureAugment

    @property
    def is_given(self) -> bool:
        """Whether stage 5 takes a ready embedder, and trains none."""
        return bool(self.from_ or self.hub)


@dataclass
class Identification:
    dev_share: Annotated[float, Between(0, 0.4)]
    test_share: Annotated[float, Between(0, 0.5)]
    chunk_seconds: Annotated[float, Between(0.05, 10)]


@dataclass
class Verification:
    trials: Path | None
    window_seconds: Annotated[float, Between(0.05, 60)]
    windows_per_speaker: Annotated[int, Between(2, 100)]
    max_speakers: Annotated[int, Between(2, 200)]


@dataclass
class WaveformAugment:
    speeds: Range
    gain_db: NonNegative
    noise_probability: Share
    snr_db: Range
    mix_probability: Share


@dataclass
class FrameLoss:
    output: Annotated[str, OneOf("auto", "softmax", "sigmoid")]
    balance: Annotated[str, OneOf("none", "class_weights", "downsample_background")]
    pos_weight: NonNegative


@dataclass
class Frames:
    """A frame model: the overlap detector, or a classifier of sound events."""

    model: NetworkSpec
    optim: Optim
    train: Train
    window_seconds: Seconds | None
    loss: FrameLoss
    augment: FeatureAugment
    waveform_augment: WaveformAugment | None
    pretrained_from: Path | None = None


@dataclass
class SpecAugment:
    time_masks: Natural
    time_mask_seconds: NonNegative
    band_share: Annotated[float, Between(0, 0.9)]


@dataclass
class Sond:
    model: NetworkSpec
    optim: Optim
    train: Train
    unfrozen_steps: Natural
    unfrozen_lr_share: NonNegative
    absent_speakers: Natural
    shuffle_speakers: bool
    profile_noise: NonNegative
    profile_blend_probability: Share
    profile_split_probability: Share
    profile_merge_probability: Share
    spec_augment: SpecAugment | None


@dataclass
class Diarize:
    sond_passes: Count
    oracle_speech: bool
    oracle_speaker_count: bool
    speech_from: list[Path]
    first_pass_from: list[Path]


@dataclass
class Detect:
    priors: dict[str, Any]
    threshold: Share | None
    smoothing_seconds: NonNegative | None
    min_duration_seconds: NonNegative | None
    merge_gap_seconds: NonNegative | None
    min_confidence: Share | None
    target_recall: Share | None
    target_precision: Share | None


@dataclass
class Score:
    collar_seconds: NonNegative
    skip_overlap: bool


@dataclass
class Config:
    """A recipe has the sections that its stages need, and None for the others."""

    name: str
    seed: Natural
    accumulation: Annotated[int, Between(1, 4096)] | None  # steps read it only through `train.accumulation`
    runtime: Runtime
    corpus: Corpus
    frontend: Frontend
    cmvn_file: Path | None
    start_from: Path | None
    start_from_lr_share: NonNegative
    labels: Labels
    detect: Detect
    report: Report
    voices: Voices | None = None
    simulate: Simulate | None = None
    power_set: PowerSetSize | None = None
    speaker: Speaker | None = None
    identification: Identification | None = None
    verification: Verification | None = None
    osd: Frames | None = None
    events: Frames | None = None
    sond: Sond | None = None
    diarize: Diarize | None = None
    score: Score | None = None
