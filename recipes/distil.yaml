# @package _global_
# A small BiLSTM that learns from a larger model. It needs data.root and train.teacher, and also
# learns from speech without transcripts, as data.unlabelled.
defaults: [own_language]

train:
  teacher: ???
  cache: ${oc.env:XDG_CACHE_HOME,'~/.cache'}/ctcasr  # where +recipe=frozen left its encoder's outputs
