import pytest

from ctcasr.corpora.loading import read_corpus
from ctcasr.corpora.settings import DataSettings


@pytest.fixture
def load():
    return lambda root, **settings: read_corpus(DataSettings(root=str(root), **settings))


@pytest.fixture
def load_text(tmp_path, load):
    """Load a manifest with the given contents. Nothing is held out unless asked for."""

    def loaded(text, name="data.csv", **settings):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return load(tmp_path / name, **{"dev_fraction": 0} | settings)

    return loaded
