# The settings that every recipe has.
defaults:
  - corpus: default
  - frontend: fbank
  - report: default
  - _self_

workflow: null  # what the recipe does: diarization, overlap, events or speaker
name: default  # the experiment, exp/<name>
seed: 0
fit: true  # lets the events recipe choose, from its corpus, the keys that conf/ writes as ${fit:...}
accumulation: null  # batches in a step, for each model whose train.accumulation is not set; null is 1

# Nothing here makes a stage stale, and an experiment does not remember it.
runtime:
  jobs: null  # parallel jobs and threads, also --nj; null is every core
  processes: 1  # that train a model together under torchrun, a GPU each; see --gpus
  lost_after_seconds: 300  # without a sign of life from one of those, the others stop
  batch_workers: null  # processes that make batches; null is jobs - 1 with a GPU, and jobs / 4 on a CPU
  executor: local  # where recordings are worked on: local processes; or slurm, submitit_local
  slurm:
    tasks: 32  # at most, in an array; the rest is for each of them
    partition: null
    minutes: 240
    cpus: 1
    memory_gb: 8  # null leaves out --mem, which some sites forbid
    gpus: 0  # for the steps that run a network
    options: {}  # for sbatch, such as +runtime.slurm.options.account=speech
  device: auto  # a GPU when there is one; or cpu, cuda:1, ...
  precision: auto  # bfloat16 training where the hardware has it; or float32, bfloat16
  log_every: 25  # steps between TensorBoard points
  checkpoint_every: 250  # steps
  trust_code: false  # lets start_from and speaker.from import networks from outside frametk

cmvn_file: null  # CMVN statistics in Kaldi's or FunASR's form, in place of the training set's

start_from: null  # a packed model, builtin or pretrained, to fine-tune; its networks replace those of the config
start_from_lr_share: 0.1  # of each optim.lr, when fine-tuning

labels:
  method: centre  # the interval that holds the frame's centre; or majority, of a window around it
  vote_seconds: 0.032  # that window
  least_gap_seconds: ${fit:null}  # in training, a narrower gap between two events of a class is widened to this

# How `frametk detect` turns probabilities into events. What is null is tuned on dev, for each label.
detect:
  priors: {}  # by label, such as +detect.priors.dog=2
  threshold: null
  smoothing_seconds: null
  min_duration_seconds: null
  merge_gap_seconds: null
  min_confidence: null
  target_recall: null  # the best precision at this frame recall on dev, in place of the best F1
  target_precision: null  # the best recall at this frame precision
  tune_for: ${fit:frames}  # or sequences: also for the order and the boundaries, with limits that follow the events
