import pytest
from commands import TINY_SETTINGS

from ctcasr import Trainer, load_corpus


@pytest.fixture(scope="session")
def corpus(small_manifest):
    return load_corpus(small_manifest)


@pytest.fixture
def fit(small_manifest, tmp_path):
    """Trains from Python. With no changes, that gives the weights of ``tiny_run``."""

    def fit(settings=(), out="run", **arguments):
        places = {"out": tmp_path / out} | ({} if "data" in arguments else root)
        return Trainer(settings=TINY_SETTINGS | places | dict(settings), **arguments).fit()

    root = {"data.root": small_manifest}
    return fit
