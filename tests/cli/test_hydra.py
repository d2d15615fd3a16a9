"""Hydra's own features, as its users expect them."""

import datetime
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from commands import TINY, ctcasr, run_config, weights

from ctcasr import Trainer


def shown(*arguments, command="train"):
    finished = ctcasr(command, "--cfg", "job", "--resolve", *arguments)
    assert finished.status == 0, finished.stderr
    return yaml.safe_load(finished.stdout)


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def train(small_manifest):
    def train(*settings):
        finished = ctcasr("train", f"data.root={small_manifest}", *TINY, *settings)
        assert finished.status == 0, finished.stderr
        return finished

    return train


def saved(pattern):
    return {path.parent: yaml.safe_load(path.read_bytes()) for path in Path().glob(pattern)}


def test_interpolation(monkeypatch):
    monkeypatch.setenv("CORPUS", "/é=1 #a")
    monkeypatch.setenv("SEED", "7")
    given = {"out": "runs/é${seed}-${encoder.cells}-${now:%Y}", "seed": "${oc.env:SEED}"}
    given |= {"data.root": "${oc.env:CORPUS}/x", "data.dev_speakers": "[${oc.env:NOBODY,a},b]"}
    settings = run_config(given).settings
    assert (settings.seed, settings.data.root) == (7, str(Path("/é=1 #a/x").absolute()))
    assert settings.out == f"runs/é7-128-{datetime.date.today().year}"
    assert settings.data.dev_speakers == ["a", "b"]
    assert shown("model=${oc.env:CORPUS}", command="transcribe")["model"] == "/é=1 #a"


def test_a_run_is_named_for_what_its_interpolations_give(monkeypatch):
    names = set()
    for seed in "12":
        monkeypatch.setenv("SEED", seed)
        names.add(run_config({"seed": "${oc.env:SEED}"}).name())
    assert len(names) == 2


def test_an_escaped_interpolation_is_text_and_stays_so_when_saved(tmp_path):
    config = run_config({"out": r"/a\${b}"})
    config.save(tmp_path / "config.yaml")
    assert config.resuming(tmp_path / "config.yaml").settings.out == "/a${b}"


def test_cfg_shows_every_setting_and_trains_nothing():
    job = shown("+recipe=an4", "train.clip=.inf", "out=s${seed}", "data.dev_speakers=[007]")
    assert (job["train"]["epochs"], job["train"]["clip"], job["out"]) == (90, float("inf"), "s0")
    assert (job["encoder"]["stride"], job["encoder"]["cells"]) == (4, 128)
    assert job["data"]["dev_speakers"] == ["007"]
    assert shown("-p", "decoder", "decoder=beam", command="evaluate")["name"] == "beam"
    assert (
        ctcasr("check", "-c", "job", "-p", "data.dev_fraction", "data.dev_fraction=0.25").stdout
        == "0.25\n"
    )
    hydras, both = (yaml.safe_load(ctcasr("train", f"--cfg={x}").stdout) for x in ("hydra", "all"))
    assert [*hydras] == ["hydra"]
    assert "launcher" in hydras["hydra"]
    assert {*both} == {*job, "hydra"} != {*job}
    assert not list(Path().iterdir())


def test_deleting_a_key_gives_back_its_default():
    job = shown("+recipe=an4", "~augment.babble", "~encoder.stride", "~features", "~data.archives")
    assert (job["augment"]["babble"], job["augment"]["sway"]) == (0, 0.4)
    assert (job["encoder"]["stride"], job["features"]["mels"], job["data"]["archives"]) == (
        3,
        40,
        None,
    )


def test_a_recipe_inherits_ours_and_its_neighbours():
    Path("é").mkdir()
    Path("é/an4.yaml").write_text("defaults: [an4]\ntrain: {epochs: 3}\nout: s${seed}")
    Path("é/mine.yaml").write_text("defaults: [an4, _self_]\nseed: 4\nencoder: {cells: 32}")
    job = shown("+recipe=é/mine.yaml")
    assert (job["train"]["epochs"], job["train"]["batch_seconds"], job["out"]) == (3, 48, "s4")
    assert (job["encoder"]["stride"], job["encoder"]["cells"]) == (4, 32)
    assert shown("+recipe=é/mine.yaml", "encoder=graves")["encoder"]["cells"] == 250
    Path("paper.yaml").write_text("defaults: [timit_graves2006]\nencoder: {layers: 2}")
    encoder = shown("+recipe=paper.yaml")["encoder"]
    assert (encoder["name"], encoder["cells"], encoder["layers"]) == ("graves", 100, 2)


@pytest.mark.parametrize(
    "line",
    ["an4.yaml", "/recipe/an4", "/recipe: an4", "optional recipe: an4", "recipe: [timit, an4]"],
)
def test_every_way_to_inherit(line):
    Path("mine.yaml").write_text(f"defaults:\n  - {line}")
    assert run_config({"recipe": "mine.yaml"}).settings.train.epochs == 90


def test_a_run_is_named_for_what_its_recipe_inherits_and_interpolates(monkeypatch):
    Path("heir.yaml").write_text("defaults: [base]")
    Path("env.yaml").write_text("seed: ${oc.env:SEED}")
    names = set()
    for seed in "12":
        monkeypatch.setenv("SEED", seed)
        Path("base.yaml").write_text(f"seed: {seed}")
        names |= {run_config({"recipe": recipe}).name() for recipe in ("heir.yaml", "env.yaml")}
    assert len(names) == 4


def test_hydras_own_keys_and_resolver():
    assert "FOO: 1" in ctcasr("train", "--cfg", "hydra", "+hydra.job.env_set.FOO=1").stdout.replace(
        "'", ""
    )
    out = "out=${hydra:runtime.choices.recipe}/${hydra:job.override_dirname}"
    job = shown("+recipe=timit", "data.root=${hydra:runtime.cwd}/x", "seed=2", out)
    assert (job["data"]["root"], job["out"]) == (f"{Path.cwd()}/x", "timit/recipe=timit,seed=2")


def test_config_dir_has_recipes_encoders_and_groups_of_ones_own():
    for name, text in {
        "recipe/mine": "defaults: [an4]\nseed: 3",
        "encoder/wide": "name: bilstm\ncells: 512",
        "experiment/short": "# @package _global_\ndefaults: [/recipe: timit]\ntrain: {epochs: 2}",
    }.items():
        Path("conf", name).parent.mkdir(parents=True)
        Path("conf", f"{name}.yaml").write_text(text)
    job = shown("--config-dir", "conf", "+recipe=mine", "encoder=wide")
    assert (job["seed"], job["train"]["epochs"], job["encoder"]["cells"]) == (3, 90, 512)
    job = shown("-cd", "conf", "+experiment=short", "data.root=x")
    assert (job["train"]["epochs"], job["text"]["units"]) == (2, "phones")


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("out=${sed}", "'sed' not found"),
        ("out=a${", r"write \${"),
        ("seed=${oc.env:NO_SUCH_VARIABLE}", "NO_SUCH_VARIABLE"),
        ("~train.epoch", "Did you mean train.epochs?"),
        ("+recipe=a.yaml", "inherits from itself"),
        ("+recipe=c.yaml", "no recipe 'an5', which c.yaml inherits"),
        ("--config-dir nowhere", "must be a folder"),
        ("--cfg", "followed by its value"),
        ("-m seed=0,1 hydra/launcher=nothing", "hydra/launcher/nothing"),
        ("-m seed=range(5000)", "of 1 to 1000 jobs"),
        ("-m seed=0,-1", "seed must be at least 0"),
        ("seed=0,1", "seed must be a whole number"),
        ("hydra.run.folder=x", "hydra.run.folder"),
        ("--cfg job --package trian", "--package must be a setting or a section"),
        ("+hydra.callbacks.mine.x=1", "Give Trainer hooks"),
    ],
)
def test_a_mistake_is_named(arguments, says):
    for name, parent in {"a": "b", "b": "a", "c": "an5"}.items():
        Path(f"{name}.yaml").write_text(f"defaults: [{parent}]")
    finished = ctcasr("train", *arguments.split())
    assert finished.status == 2
    assert says in finished.stderr
    assert "Epoch" not in finished.stderr


def test_hydras_run_dir_is_the_run_folder(train, tiny_run):
    train("hydra.run.dir=é=${seed} #1", "hydra.job.chdir=true", "hydra.output_subdir=.hydra")
    assert weights(Path("é=0 #1")) == weights(tiny_run)
    assert Path("é=0 #1/.hydra/overrides.yaml").exists()


@pytest.mark.slow
def test_a_sweep_has_a_folder_for_each_job_and_resumes(train, tiny_run):
    sweep = "--multirun", "seed=0,1", "train.cache=cache é", "out=é"
    train(*sweep)
    jobs = {config["seed"]: folder for folder, config in saved("é/*/config.yaml").items()}
    assert weights(jobs[0]) == weights(tiny_run) != weights(jobs[1])
    assert Path("cache é/features-0.sqlite").exists()
    assert train(*sweep).stderr.count("Resuming after 2 epochs") == 2
    assert {path.name for path in Path().iterdir()} == {"é", "cache é"}


@pytest.fixture
def planned(monkeypatch):
    """The settings of each job of a command, which trains nothing."""

    def planned(*arguments):
        jobs = []

        def fit(trainer):
            jobs.append(trainer._config.settings)
            return SimpleNamespace(folder=trainer._config.out, results={})

        monkeypatch.setattr(Trainer, "fit", fit)
        finished = ctcasr("train", "data.root=d", *arguments)
        assert finished.status == 0, finished.stderr
        return jobs

    return planned


def test_a_recipe_can_declare_a_sweep_whose_jobs_share_the_time(planned):
    Path("grid.yaml").write_text("hydra: {mode: MULTIRUN, sweeper: {params: {seed: '3,4'}}}")
    first, second = planned("+recipe=grid.yaml", "hydra.sweep.dir=é${now:%f}")
    assert (first.seed, second.seed) == (3, 4)
    assert [Path(first.out).parent, Path(second.out).parent] == [*Path().glob("é*")] * 2


@pytest.mark.parametrize(
    ("where", "pattern"),
    [
        ((), "runs/default-*"),
        (("out=a${train.accumulate}",), "a?"),
        (("out=s${seed}",), "s0/default-*"),
        (("hydra.sweep.dir=x", "hydra.sweep.subdir=${hydra.job.num}"), "x/[01]"),
    ],
)
def test_jobs_that_differ_only_in_a_resumable_setting_share_no_folder(planned, where, pattern):
    jobs = planned("-m", "train.accumulate=1,2", *where)
    assert [each.train.accumulate for each in jobs] == [1, 2]
    folders = {Path(each.out).absolute().relative_to(Path.cwd()) for each in jobs}
    assert [each.match(pattern) for each in folders] == [True, True]


@pytest.mark.slow
def test_the_joblib_launcher(small_manifest, train):
    pytest.importorskip("hydra_plugins.hydra_joblib_launcher")
    settings = "train.accumulate=2", "train.precision=float32", "out=é${seed}", "train.workers=1"
    command = [sys.executable, "-m", "ctcasr.train", "-m", f"data.root={small_manifest}", *TINY]
    command += ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2", "seed=0,1", *settings]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.count("test: WER") == 2
    train(*settings, "seed=1", "out=alone")
    ours, theirs = (
        yaml.safe_load(Path(x, "metrics.jsonl").read_text().splitlines()[1])
        for x in ("é1", "alone")
    )
    assert ours["loss"] == pytest.approx(theirs["loss"], rel=1e-3)
