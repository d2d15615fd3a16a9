"""A transformers pipeline that decodes with ctcasr, where it would use pyctcdecode.

python examples/transformers_pipeline.py facebook/wav2vec2-base-960h lm.arpa speech.wav
"""

import sys

import numpy as np
import soundfile
import torch
from transformers import AutomaticSpeechRecognitionPipeline, pipeline

from ctcasr import BeamDecoder, forced_align


class BeamPipeline(AutomaticSpeechRecognitionPipeline):
    """``decoding`` takes BeamDecoder's arguments."""

    def __init__(self, *arguments, decoding, **options):
        super().__init__(*arguments, **options)
        tokens = self.tokenizer.convert_ids_to_tokens(range(self.model.config.vocab_size))
        self.blank = self.tokenizer.pad_token_id
        self.beam = BeamDecoder(tokens, blank=self.blank, **decoding)

    def _forward(self, inputs, **_):
        is_last, stride = inputs.pop("is_last"), inputs.pop("stride", None)
        log_probs = self.model(**inputs).logits.float().log_softmax(-1)
        return {"log_probs": log_probs, "stride": stride, "is_last": is_last}

    def postprocess(self, chunks, return_timestamps=None, **_):
        hop, parts = self.model.config.inputs_to_logits_ratio, []
        for chunk in chunks:  # With chunk_length_s, each has a margin of context on both sides.
            frames = chunk["log_probs"][0]
            samples, left, right = chunk["stride"] or (len(frames) * hop, 0, 0)
            parts.append(frames[round(left / hop) : round((samples - right) / hop)])
        log_probs = torch.cat(parts).numpy()
        best = self.beam.decode(log_probs)[0]
        if not return_timestamps:
            return {"text": best.text}
        spans = forced_align(log_probs, best.units, blank=self.blank).spans
        times = np.array([(spans[first].start, spans[end - 1].end) for first, end in best.spans])
        times = (times * hop / self.feature_extractor.sampling_rate).tolist()
        words = zip(best.words, times, strict=True)
        return {"text": best.text, "chunks": [{"text": x, "timestamp": (*t,)} for x, t in words]}


def beam_pipeline(model, **decoding):
    task = "automatic-speech-recognition"
    return pipeline(task, model, pipeline_class=BeamPipeline, decoding=decoding)


if __name__ == "__main__":
    model, lm, audio = sys.argv[1:]
    samples, rate = soundfile.read(audio, dtype="float32")
    transcribe = beam_pipeline(model, lm=lm, lm_weight=0.5, word_bonus=1.0)
    print(transcribe({"raw": samples, "sampling_rate": rate}, chunk_length_s=20)["text"])
