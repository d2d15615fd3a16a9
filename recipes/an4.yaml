# @package _global_
# CMU's AN4: 43 minutes of spelt names, numbers and commands.
# About 20 minutes on one slow core.
defaults:
  - override /encoder: bilstm

demo: false

data:
  archives: [an4]

text:
  units: pieces

features:
  mels: 64

encoder:
  stride: 4
  layers: 2

augment:
  sway: 0.4
  colour_db: 3.0
  babble: 0.5
  time_masks_per_second: 1.5

train:
  epochs: 90
  batch_seconds: 48
  muon_rows: 64
  weight_decay: 0.2
