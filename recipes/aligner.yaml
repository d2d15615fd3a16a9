# @package _global_
# A model made for timing words and phones, and not for recognising them. It needs no time marks.
# Give text.lexicon=FILE. Without one, the letters are the phones, or text.units=ipa's segments.
defaults:
  - override /encoder: window

demo: false

augment:
  tempo: 0.1
  warp: 0.1
  colour_db: 2.0
  band_limit: 0.15
  frequency_masks: 1
  time_masks_per_second: 0

train:
  loss: hmm
  epochs: null
  steps: 400  # more adds little, as the alignments that it learns from stay the same
  batch_seconds: 30
  warmup: 0.03
  decay: 0.7
  examples: 0
