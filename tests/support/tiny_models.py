"""Untrained miniatures of Hugging Face's speech models, saved as transformers saves any."""

import json

import pytest
import torch
from safetensors.torch import save_file

TOKENS = ["<pad>", "<s>", "</s>", "<unk>", "|", *"ETAONIHSRDLUMWCFGYPBVK'XJQZ"]
MMS_TOKENS = {"eng": TOKENS, "amh": [*TOKENS[:5], *"ሰላም"], "srp-script_latin": TOKENS[:9]}
MMS_TOKENS["srp-script_cyrillic"] = [*TOKENS[:5], *"да"]
_SIZES = {"hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 16}


def save_tiny(path, kind="wav2vec2", *, outputs=True, tokens=TOKENS, spelling=None, **options):
    """One of the wav2vec2 family. ``spelling`` has its tokenizer's options."""
    transformers = pytest.importorskip("transformers")
    path.mkdir(exist_ok=True)
    extractor = transformers.Wav2Vec2FeatureExtractor()
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        kind, num_hidden_layers=2, **_SIZES, **{"conv_dim": [8] * 7} | options
    )
    if not outputs:
        extractor.save_pretrained(path)
        transformers.AutoModel.from_config(config).save_pretrained(path)
        return path
    vocabulary = _ids(tokens) if isinstance(tokens, list) else {k: _ids(tokens[k]) for k in tokens}
    (path / "vocab.json").write_text(json.dumps(vocabulary))
    tokenizer = transformers.Wav2Vec2CTCTokenizer(str(path / "vocab.json"), **spelling or {})
    transformers.Wav2Vec2Processor(extractor, tokenizer).save_pretrained(path)
    network = transformers.AutoModelForCTC.from_config(config)
    network.lm_head.bias.data[1:4] = -100  # as in a trained model, which never gives <s>
    network.save_pretrained(path)
    return path


def save_mms(path):
    """With units and an adapter for each language."""
    transformers = pytest.importorskip("transformers")
    options = {"adapter_attn_dim": 4, "do_stable_layer_norm": True, "feat_extract_norm": "layer"}
    save_tiny(path, tokens=MMS_TOKENS, spelling={"target_lang": "eng"}, **options)
    own = transformers.AutoModelForCTC.from_pretrained(path)._get_adapters()
    for language, tokens in MMS_TOKENS.items():
        weights = {name: x.detach() for name, x in own.items()}
        if language != "eng":
            weights = {name: torch.randn_like(x) for name, x in weights.items()}
            weights |= {name: x[: len(tokens)] for name, x in weights.items() if "lm_head" in name}
        save_file(weights, path / f"adapter.{language}.safetensors", {"format": "pt"})
    return path


def save_encoder(path, kind):
    """Of three layers, with no output layer. Returns transformers' encoder and its extractor."""
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    sizes = {"num_hidden_layers": 3, **_SIZES}
    if kind == "whisper":  # which hears one second at a time
        extractor = transformers.WhisperFeatureExtractor(chunk_length=1)
        sizes = {"d_model": 16, "encoder_layers": 3, "decoder_layers": 1, "init_std": 0.2}
        for side in ("encoder", "decoder"):
            sizes |= {f"{side}_attention_heads": 2, f"{side}_ffn_dim": 16}
        sizes["max_source_positions"] = 50
    elif kind == "wav2vec2-bert":
        extractor = transformers.SeamlessM4TFeatureExtractor()
    elif kind == "parakeet_encoder":
        pytest.importorskip("librosa")
        pytest.importorskip("torch", minversion="2.5")
        extractor = transformers.ParakeetFeatureExtractor()
        sizes |= {"num_key_value_heads": 2, "subsampling_conv_channels": 4}
    else:
        extractor, sizes = transformers.Wav2Vec2FeatureExtractor(), {"conv_dim": [8] * 7, **sizes}
    model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **sizes))
    model.save_pretrained(path)
    extractor.save_pretrained(path)
    return (model.encoder if kind == "whisper" else model).eval(), extractor


def _ids(tokens):
    return {token: unit for unit, token in enumerate(tokens)}
