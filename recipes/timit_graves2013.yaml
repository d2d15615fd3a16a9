# @package _global_
# The network CTC-3l-250h of Graves, Mohamed and Hinton, "Speech Recognition with Deep Recurrent
# Neural Networks" (2013), which reports 18.6%. Never run on the real corpus.
# docs/recipes.md lists where it differs from the paper.
defaults:
  - override /encoder: graves

demo: false

data:
  test_fraction: 0.1  # only of a copy that has no test speakers

text:
  units: phones

features:
  mels: 40

encoder:
  cepstra: 0  # the bands and the energy
  deltas: 2
  layers: 3
  cells: 250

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
  epochs: 120
  batch_seconds: 0.1     # one utterance a step
  optimizer: sgd
  learning_rate: 0.0038  # the paper's 1e-4 is for an utterance's loss, of about 38 phones
  weight_noise: 0.075
  warmup: 0
  decay: 0
  weight_decay: 0
  clip: .inf
  average: 0
  checkpoint_steps: 10000
