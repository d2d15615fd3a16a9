# @package _global_
# TIMIT: learns the 61 phones and is scored on 39. With text.units=chars it learns the words.
# The values follow common practice, and have not been tuned or run on the whole corpus.
# With no data.root it trains on the embedded synthetic corpus, at the demo recipe's size.
defaults:
  - override /encoder: bilstm

data:
  test_fraction: 0.1  # only of a copy that has no test speakers

text:
  units: phones

encoder:
  stride: 2  # closures and bursts are short, so phones need frames of 20 ms
  layers: 3
  cells: 256
  dropout: 0.3

train:
  epochs: 60
  batch_seconds: 48
  learning_rate: 0.002
