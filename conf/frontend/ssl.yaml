# A learned mix of a pretrained speech encoder's layers. It needs the extra `ssl`; see docs/ssl.md.
_target_: ssl
sample_rate: 16000
encoder: microsoft/wavlm-base-plus  # wav2vec 2.0, HuBERT, WavLM or Whisper: a name on the Hugging Face hub, or a folder
revision: null  # on the hub; null is the pinned one for the encoders that frametk knows, and otherwise main
layers: null  # to mix, such as [2,4,6], where 0 is the transformer's input; or all; null is five, evenly spaced
fine_tune: false  # trains the transformer too, at a hundredth of the learning rate
precompute: true  # stores a frozen encoder's features; false runs it in every step, on freshly augmented audio
piece_seconds: 5.0  # that the encoder takes at once, besides a tenth of that on each side
