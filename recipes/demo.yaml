# @package _global_
# A small model for the embedded synthetic corpus: about two minutes on two cores.
# Any recipe that runs without data.root takes these values in place of its own.
defaults:
  - override /encoder: bilstm

data:
  test_fraction: 0.0

features:
  mels: 40

encoder:
  channels: 16
  stride: 3
  layers: 2
  cells: 96
  kernel: 0
  dropout: 0.0

augment:
  noise: 0  # Its two minutes are too few to learn noise and rooms as well.
  reverb: 0
  tempo: 0.05
  warp: 0.08
  silence: 0.1
  join: 0.25
  band_limit: 0.25
  frequency_masks: 1
  frequency_mask_share: 0.1
  time_masks_per_second: 0

train:
  epochs: 10
  batch_seconds: 20
  learning_rate: 0.006
