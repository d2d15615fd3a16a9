"""What all uses of Hugging Face's models share: the import, loading, and how loading fails."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from ctcasr.errors import InputError, needs_extra
from ctcasr.models.pretrained.names import HubName

with needs_extra(
    "A Hugging Face model", "transformers", "If you meant a folder of your own, check its path."
):
    import transformers

# transformers accepts any torch when it is installed, and then disowns one that is too old.
if not transformers.is_torch_available():
    raise InputError(
        f"transformers {transformers.__version__} needs a later torch than {torch.__version__}. "
        'Either pip install --upgrade torch, or pip install "transformers<5".'
    )

# Shorter audio is padded with silence, as the convolutions need a few frames to work on.
_MIN_SECONDS = 0.2

# A stored config also tells how its author ran the model, which is no part of the model.
_HOW_IT_IS_RUN = {
    # On transformers 4, a checkpointed layer whose input needs no gradient gives its weights none.
    "gradient_checkpointing": False,
    "output_attentions": False,
    "output_hidden_states": False,
    "return_dict": True,
    "torchscript": False,
    "layerdrop": 0.0,  # a layer left out would stall DistributedDataParallel
    "mask_time_prob": 0.0,  # masking is the trainer's
    "mask_feature_prob": 0.0,
}


@contextmanager
def loading(name: str, kind: str) -> Iterator[None]:
    """transformers is quiet meanwhile, and is then left as it was."""
    logs = transformers.logging
    verbosity, bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
    logs.set_verbosity_error()
    logs.disable_progress_bar()
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # transformers and the hub raise errors of many kinds
        reason = str(error).strip().partition("\n")[0][:300]
        raise InputError(
            f"The model {name} is not a folder that train wrote, and does not load as a "
            f"Hugging Face {kind} model ({reason}). Check its path or name."
        ) from error
    finally:
        logs.set_verbosity(verbosity)
        if bars:
            logs.enable_progress_bar()


def load_part(auto_class: str, source: HubName, **options: Any) -> Any:
    """A model's network, tokenizer or the like. Code that comes with it is never run."""
    options |= {"revision": source.revision} if source.revision else {}
    if auto_class.startswith("AutoModel"):
        # Not a kernel that its config names, which transformers 4 takes from either key.
        options |= {"attn_implementation": None, "_attn_implementation": None}
    part = getattr(transformers, auto_class)
    return part.from_pretrained(source.name, trust_remote_code=False, **options)


def config_to_train(stored: Mapping[str, Any], dropout: float | None) -> Any:
    """transformers' config from its plain values. Without a ``dropout`` it keeps its own."""
    if stored["model_type"] not in transformers.CONFIG_MAPPING:
        raise InputError(
            f"transformers {transformers.__version__} has no {stored['model_type']} models: "
            "pip install --upgrade transformers"
        )
    ours: dict[str, Any] = dict(_HOW_IT_IS_RUN)
    if dropout is not None:  # each architecture has its own names for its several kinds
        ours |= {key: float(dropout) for key in stored if key.endswith("dropout")}
    # An implementation may name a kernel, which transformers would fetch and import.
    values = {key: ours.get(key, x) for key, x in stored.items() if "_implementation" not in key}
    return transformers.AutoConfig.for_model(**values)


def extractor_from(kind: str, stored: Mapping[str, Any]) -> Any:
    """A feature extractor from its plain values."""
    with needs_extra("The model's feature extractor", "librosa"):  # Parakeet's, in some versions
        return getattr(transformers, kind).from_dict(dict(stored))


def extract(extractor: Any, waveform: Tensor) -> dict[str, Tensor]:
    """A model's inputs for one waveform, without the frame of padding that some extractors add."""
    samples = prepared(waveform, extractor.sampling_rate, False)[0].numpy(force=True)
    inputs = extractor(samples, sampling_rate=extractor.sampling_rate, return_tensors="pt")
    length = int(inputs["attention_mask"].sum()) if "attention_mask" in inputs else None
    return {name: each[:, :length].to(waveform.device) for name, each in inputs.items()}


def prepared(waveform: Tensor, sample_rate: int, normalize: bool) -> Tensor:
    """``(1, samples)``, as wav2vec2's feature extractor makes it, and long enough."""
    silence = waveform.new_zeros(round(_MIN_SECONDS * sample_rate))
    samples = torch.cat([waveform, silence[waveform.shape[0] :]])[None]
    if not normalize:
        return samples
    centred = samples - samples.mean()
    return centred / (centred.square().mean() + 1e-7).sqrt()
