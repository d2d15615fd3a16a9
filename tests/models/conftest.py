from functools import cache

import pytest
from tiny_models import save_encoder, save_mms, save_tiny


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    """A miniature CTC model's folder, made once for each kind. Tests must not change it."""

    @cache
    def folder(kind="wav2vec2", **options):
        path = tmp_path_factory.mktemp(kind)
        return save_mms(path) if kind == "mms" else save_tiny(path, kind, vocab_size=32, **options)

    return folder


@pytest.fixture(scope="session")
def published_encoder(tmp_path_factory):
    """The same with no output layer: its folder, transformers' encoder, and its extractor."""

    @cache
    def parts(kind):
        path = tmp_path_factory.mktemp(kind)
        return path, *save_encoder(path, kind)

    return parts
