"""``train`` under Hydra: one job, or a sweep of them through its sweeper and launcher."""

from __future__ import annotations

import math
import re
import shlex
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from hydra._internal.hydra import Hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from ctcasr.cli.arguments import Arguments
from ctcasr.cli.command import DONE, SOME_FAILED, reported
from ctcasr.config import PRIMARY, ConfigLoader, to_hydra
from ctcasr.config.overrides import parse, quoted
from ctcasr.config.schema import explained, literal
from ctcasr.console import Console
from ctcasr.errors import require
from ctcasr.evaluation import summarize
from ctcasr.training.run.config import RunConfig
from ctcasr.training.settings import RunSettings

_MAX_JOBS = 1000
_UNSET = "."  # hydra.run.dir and hydra.sweep.subdir, in configs/config.yaml


class _CheckingLoader(ConfigLoader):
    def load_sweep_config(
        self, master_config: DictConfig, sweep_overrides: list[str]
    ) -> DictConfig:
        """A sweeper loads every job's before it launches any, so that is when mistakes show."""
        config = super().load_sweep_config(master_config, sweep_overrides)
        values: Any = OmegaConf.to_container(config)
        if "${" not in str(values | {"hydra": None, "out": None}):  # or only the job can tell
            RunConfig.of(OmegaConf.create(values | {"out": None}), sweep_overrides)
        return config


def launch(arguments: Arguments, console: Console) -> int:
    arguments.refuse_files()
    loader = _CheckingLoader(RunSettings, arguments.config_dir)
    hydra, given = Hydra("train", loader), dict(arguments.overrides)
    sweeps = arguments.multirun or given.get("hydra.mode") == "MULTIRUN"
    overrides = to_hydra(given, sweeping=sweeps)
    with explained("the settings", RunSettings):
        shared = loader.load_configuration(PRIMARY, overrides, RunMode.MULTIRUN)
        if not sweeps and shared.hydra.mode != RunMode.MULTIRUN:
            return hydra.run(
                PRIMARY, partial(_job, loader.config_dir, None), overrides
            ).return_value

        declared = [f"{key}={x}" for key, x in (shared.hydra.sweeper.get("params") or {}).items()]
        swept = [each for each in map(parse, declared + overrides) if each.is_sweep_override()]
        grid = (islice(x.sweep_iterator(), _MAX_JOBS + 1) for x in swept if x.is_discrete_sweep())
        jobs = math.prod(len(list(values)) for values in grid)
        require(0 < jobs <= _MAX_JOBS, "A sweep", f"of 1 to {_MAX_JOBS} jobs")
        if (
            shared.hydra.sweep.dir == "runs"
            and not OmegaConf.is_interpolation(shared, "out")
            and shared.out
        ):
            # Hydra's own files, and a launcher's logs, go beside the jobs.
            overrides += [f"hydra.sweep.dir={quoted(literal(str(Path(shared.out).expanduser())))}"]
        job = partial(_job, loader.config_dir, [each.key_or_group for each in swept])
        batches = hydra.multirun(PRIMARY, job, overrides) or ()
    return max((each.return_value for batch in batches for each in batch), default=DONE)


def _job(config_dir: Path | None, swept: list[str] | None, composed: DictConfig) -> int:
    """A launcher may call this in another process, or on another machine."""
    return reported(partial(_train, config_dir, swept, composed))


def _train(
    config_dir: Path | None, swept: list[str] | None, composed: DictConfig, console: Console
) -> int:
    import torch  # which --help has no need of

    from ctcasr.training.trainer import Trainer

    hydra = HydraConfig.get()
    config = RunConfig.of(composed, hydra.overrides.task, config_dir)
    settings, out = config.settings, str(composed._get_node("out"))
    if settings.out is None and (hydra.run.dir if swept is None else hydra.sweep.subdir) != _UNSET:
        settings.out = hydra.runtime.output_dir
    elif swept is not None and not _names_each_job(out, swept):
        settings.out = str(Path(settings.out or hydra.sweep.dir, config.name(swept)))
    if swept is not None:
        given = (f"{key}={text}" for key, text in config.overrides.items() if key != "out")
        console.result(f"{config.out}: {shlex.join(given)}")

    torch.set_flush_denormal(True)  # an LSTM's vanishing gradients are slow on Intel's CPUs
    run = Trainer._of(config).fit()
    for split, figures in run.results.items():
        console.result(summarize(split, figures))
    console.result(f"The model is in {run.folder / 'model'}")
    return SOME_FAILED if any(figures["failed"] for figures in run.results.values()) else DONE


def _names_each_job(out: str, swept: list[str]) -> bool:
    used = set(re.findall(r"\$\{(?:hydra:(?:runtime\.choices\.)?)?([\w.]+)\}", out))
    return bool(used & {"job.num", "job.id", "job.override_dirname"} or (used and used >= {*swept}))
