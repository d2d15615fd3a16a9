# @package _global_
# The TIMIT experiment of Graves, Fernández, Gomez and Schmidhuber, "Connectionist Temporal
# Classification" (2006), which reports 31.5% by the best path. Never run on the real corpus.
# docs/recipes.md lists where it differs from the paper.
defaults:
  - override /encoder: graves

demo: false

data:
  test_fraction: 0.1  # only of a copy that has no test speakers

text:
  units: phones

scoring:
  timit_phones: 61

features:
  mels: 26
  window_ms: 10
  hop_ms: 5

encoder:
  cepstra: 13  # twelve and the energy
  deltas: 1
  noise: 0.6
  layers: 1
  cells: 100

augment:
  noise: 0
  reverb: 0
  tempo: 0
  warp: 0
  silence: 0
  band_limit: 0
  frequency_masks: 0
  time_masks_per_second: 0

train:
  epochs: 200
  batch_seconds: 0.1     # one utterance a step
  optimizer: sgd
  learning_rate: 0.0038  # the paper's 1e-4 is for an utterance's loss, of about 38 phones
  warmup: 0
  decay: 0
  weight_decay: 0
  clip: .inf
  average: 0
  checkpoint_steps: 10000
