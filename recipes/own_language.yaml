# @package _global_
# For an hour or a few of speech in any language. It needs only data.root.
# The units, the encoder, the batches and the epochs follow from the corpus and train.minutes.
demo: false

features:
  mels: 64

encoder:
  dropout: 0.1

augment:
  tempo: 0.1
  sway: 0.25
  warp: 0.1
  colour_db: 2.5
  babble: 0.25
  join: 0.1
  time_masks_per_second: 0.8
  time_mask_ms: 120

train:
  minutes: 60
  auto_size: true
  learning_rate: 0.0025
  warmup: 0.03
  decay: 0.8
  weight_decay: 0.2

lm:
  estimate: true
