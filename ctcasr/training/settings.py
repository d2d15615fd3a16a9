"""A training run's settings."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ctcasr.audio.settings import AugmentSettings, FeatureSettings
from ctcasr.corpora.settings import DataSettings
from ctcasr.evaluation import ScoringSettings
from ctcasr.settings import Settings, section, setting, share


@dataclass
class TrainingDataSettings(DataSettings):
    unlabelled: str | None = setting(
        None, "a folder of recordings without transcripts, to learn from"
    )


@dataclass
class PseudoSettings(Settings):
    PREFIX = "pseudo."

    start: float = share(0.3, "the share of the epochs before the first with data.unlabelled")
    end: float = share(0.85, "and the share after which there is none with it")
    ratio: float = setting(4.0, "its minutes labelled in a round, to each transcribed one", above=0)
    keep: float = setting(
        0.8, "the surest share of those, which is learnt from", above=0, at_most=1
    )


@dataclass
class LanguageModelSettings(Settings):
    PREFIX = "lm."

    estimate: bool | None = setting(
        None, "end with a language model and a tuned decoder; null: if lm.text", resumable=True
    )
    text: list[str] = setting(
        [], "files to learn it from beside the transcripts, as [a.txt,b.txt]", resumable=True
    )
    over: str | None = setting(
        None,
        "null: whichever does better on dev",
        choices=("words", "units"),
        resumable=True,
    )
    order: int | None = setting(None, "null: 3 for words, 8 for units", above=0, resumable=True)

    @property
    def wanted(self) -> bool:
        return bool(self.text) if self.estimate is None else self.estimate


@dataclass
class TextSettings(Settings):
    PREFIX = "text."

    units: str | None = setting(
        None,
        "what the model learns; null: init's, or else chars",
        choices=("chars", "ipa", "phones", "pieces"),
    )
    lexicon: str | None = setting(
        None, "a pronunciation dictionary, CMUdict's or MFA's, to learn phones from words"
    )
    pieces: int = setting(256, "the most word pieces (BPE) to make", at_least=2, at_most=100_000)
    tie_letters: bool | None = setting(
        None,
        "spell syllabaries and Hangul as consonants and vowels; null: where it pays",
    )
    language: str | None = setting(
        None, "a BCP 47 code, for casing, look-alike letters and numbers"
    )
    letters: str | None = setting(None, "signs that are letters in your spelling, such as :?'")
    normalize: bool | None = setting(
        None, "false: learn text as written; null: init's way, or true"
    )


@dataclass
class TrainSettings(Settings):
    PREFIX = "train."

    # One length, in any of three units. See ``RunConfig``.
    epochs: int | None = setting(60, "the run's length, in passes over the data", above=0)
    steps: int = setting(360, "or in steps, which are rounded up to whole epochs", above=0)
    minutes: float | None = setting(None, "or in minutes on this machine", above=0, at_most=1e6)
    auto_size: bool = setting(False, "fit the units, encoder and batches to the corpus")
    batch_seconds: float = setting(30.0, "the most audio in a step, padding included", above=0)
    max_seconds: float = setting(40.0, "longer training utterances are skipped", above=0)
    optimizer: str = setting(
        "muon",
        "muon leaves all but the encoder's matrices to AdamW",
        choices=("muon", "adamw", "sgd"),
    )
    muon_rows: int = setting(
        0, "Muon takes matrices in blocks of this height; 0: whole", at_least=0
    )
    learning_rate: float = setting(0.003, "at its peak", above=0, at_most=1)
    warmup: float = share(0.05, "the share of training over which it rises from 0")
    decay: float = share(0.5, "the last share, over which it falls to 0")
    weight_decay: float = share(0.05, "on the weight matrices")
    clip: float = setting(1.0, "the gradient's largest norm; .inf: no clipping", above=0)
    average: float = share(0.05, "EMA of the weights, over this share of the steps so far")
    consistency: float = share(0.0, "CR-CTC's weight; above 0, each utterance is seen twice a step")
    teacher: str | None = setting(
        None, "a trained model to learn from, which also transcribes data.unlabelled"
    )
    distillation: float = setting(1.0, "the weight of the loss against its frames", at_least=0)
    intermediate_ctc: float = share(0.0, "the weight of a CTC loss on the encoder's middle layer")
    loss: str = setting(
        "ctc",
        "wildcard forgives missing and wrong words; hmm is for an aligner",
        choices=("ctc", "wildcard", "hmm"),
    )
    insertion_penalty: float | None = setting(
        None, "its nats for a frame of speech that the text leaves out; null: by dev", at_least=0
    )
    substitution_penalty: float = setting(3.0, "and for a word that is wrong", at_least=0)
    easing: float = share(0.3, "the share of training over which the two fall to those values")
    prior_scale: float = share(0.0, "the weight of label priors, which make outputs less peaky")
    weight_noise: float = share(0.0, "its standard deviation, in the second half of training")
    freeze: float = setting(
        0.0, "the share of the encoder that stays fixed; -N: all but its top N layers", at_most=1
    )
    output_first: float = share(0.0, "the first share of training, for the output layer alone")
    examples: int = setting(2, "dev utterances to show each epoch", at_least=0, resumable=True)
    checkpoint_steps: int = setting(
        1000, "save this often, and each epoch", above=0, resumable=True
    )
    validate_steps: int | None = setting(
        None, "also validate and keep the best weights this often", above=0, resumable=True
    )
    max_unreadable: float = setting(
        0.25,
        "the share of unreadable audio that stops a run",
        at_least=0,
        at_most=1,
        resumable=True,
    )
    max_unused: float = setting(
        0.1,
        "the share of speech, too long or too fast to learn, that stops a run",
        at_least=0,
        at_most=1,
        resumable=True,
    )
    buffer_minutes: float = setting(
        120.0, "of Parquet shards, the audio that each worker holds and shuffles", above=0
    )
    accumulate: int = setting(
        1, "gradient accumulation: passes in a step", at_least=1, at_most=1024, resumable=True
    )
    precision: str = setting(
        "auto",
        "bfloat16 is mixed; auto: that where it is faster",
        choices=("auto", "float32", "bfloat16"),
    )
    loss_backend: str = setting(
        "auto", "triton is the CUDA kernel", choices=("auto", "triton"), resumable=True
    )
    workers: int | None = setting(
        None,
        "DataLoader processes; null: as suits the machine",
        at_least=0,
        at_most=256,
        resumable=True,
    )
    cache: str | None = setting(
        None,
        "a folder to keep features in for other runs; null: for this run; false: no cache",
        resumable=True,
    )
    tensorboard: bool = setting(False, "also log each epoch for TensorBoard", resumable=True)

    @property
    def caches(self) -> bool:
        return str(self.cache).lower() != "false"

    @property
    def cache_folder(self) -> str | None:
        """The user's own, in which the cache outlasts the run."""
        return None if str(self.cache).lower() in ("true", "false") else self.cache


@dataclass
class RunSettings(Settings):
    out: str | None = setting(None, "the run folder; null: runs/RECIPE-HASH", resumable=True)
    seed: int = setting(0, "the random seed", at_least=0, under=2**63)
    device: str = setting("auto", "cpu, cuda, cuda:N or mps; auto: any accelerator", resumable=True)
    init: str | None = setting(None, "a model to fine-tune: train's, or a Hugging Face encoder")
    demo: bool = setting(True, "with no data.root, train a small model on the embedded corpus")
    data: TrainingDataSettings = section(TrainingDataSettings)
    text: TextSettings = section(TextSettings)
    features: FeatureSettings = section(FeatureSettings)
    augment: AugmentSettings = section(AugmentSettings)
    encoder: dict[str, Any] = setting({}, "chosen as encoder=NAME, with settings of its own")
    train: TrainSettings = section(TrainSettings)
    pseudo: PseudoSettings = section(PseudoSettings)
    lm: LanguageModelSettings = section(LanguageModelSettings)
    scoring: ScoringSettings = section(ScoringSettings)
