# @package _global_
# The best way to a new language, from minutes to tens of hours of speech. It needs only data.root.
# A small BiLSTM learns from the cached outputs of Whisper's encoder, which stays as it is.
demo: false
init: openai/whisper-large-v3-turbo  # or whisper-small, if this does not fit in train.minutes

data:
  test_fraction: 0.08

encoder:
  method: bilstm

augment:
  noise_alone: 0.4  # as the copies are few, and only they have noise
  join: 0.5
  tempo: 0.15
  frequency_masks: 2
  frequency_mask_share: 0.2
  time_masks_per_second: 2.5
  time_mask_ms: 120

train:
  minutes: 120
  auto_size: true
  cache: ${oc.env:XDG_CACHE_HOME,'~/.cache'}/ctcasr
  consistency: 0.2
  muon_rows: 64
  learning_rate: 0.004
  decay: 0.7
  weight_decay: 0.2

lm:
  estimate: true
