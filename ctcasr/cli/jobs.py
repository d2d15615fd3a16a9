"""``train`` under Hydra: one job, or a sweep of them through its sweeper and launcher."""

from __future__ import annotations

import math
import re
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, cast

from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import JobRuntime, run_job
from hydra.experimental.callback import Callback
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf

from ctcasr import system
from ctcasr.cli.arguments import Arguments
from ctcasr.cli.command import DONE, SOME_FAILED, reported
from ctcasr.config.loader import ConfigLoader
from ctcasr.config.overrides import parse, quoted, to_hydra
from ctcasr.config.schema import explained, literal
from ctcasr.config.values import is_hydras
from ctcasr.display.console import Console
from ctcasr.errors import require
from ctcasr.evaluation import summarize
from ctcasr.training.run.config import RunConfig
from ctcasr.training.settings import RunSettings

_MAX_JOBS = 1000
_UNSET = "."  # hydra.run.dir and hydra.sweep.subdir, in configs/config.yaml


class _SweepLoader(ConfigLoader):
    def load_sweep_config(
        self, master_config: DictConfig, sweep_overrides: list[str]
    ) -> DictConfig:
        """All that sweepers and launchers ask of a loader. Each job's is loaded before any runs."""
        hydras: Any = OmegaConf.to_container(master_config.hydra.overrides.hydra)
        config = self.load(hydras + sweep_overrides)
        OmegaConf.copy_cache(master_config, config)  # so that ${now:...} is the same in all jobs
        values: Any = OmegaConf.to_container(config)
        if "${" not in str(values | {"hydra": None, "out": None}):  # or only the job can tell
            RunConfig.of(OmegaConf.create(values | {"out": None}), sweep_overrides)
        return config


def launch(arguments: Arguments, console: Console) -> int:
    arguments.refuse_files()
    loader = _SweepLoader(RunSettings, arguments.config_dir)
    sweeps = arguments.multirun or arguments.overrides.get("hydra.mode") == "MULTIRUN"
    overrides = to_hydra(arguments.overrides, sweeping=sweeps)
    config = loader.load(overrides)
    require(not config.hydra.callbacks, "hydra.callbacks", "left out. Give Trainer hooks instead")
    context = HydraContext(loader, Callback())  # type: ignore[arg-type]
    JobRuntime().set("name", "train")
    with explained("the settings", RunSettings):
        if not sweeps and config.hydra.mode != RunMode.MULTIRUN:
            job = partial(_job, loader.config_dir, None)
            return run_job(job, config, "hydra.run.dir", None, context).return_value

        declared = [f"{key}={x}" for key, x in (config.hydra.sweeper.get("params") or {}).items()]
        swept = [each for each in map(parse, declared + overrides) if each.is_sweep_override()]
        grid = (islice(x.sweep_iterator(), _MAX_JOBS + 1) for x in swept if x.is_discrete_sweep())
        jobs = math.prod(len(list(values)) for values in grid)
        require(0 < jobs <= _MAX_JOBS, "A sweep", f"of 1 to {_MAX_JOBS} jobs")
        out = not OmegaConf.is_interpolation(config, "out") and config.out
        if out and config.hydra.sweep.dir == "runs":  # Hydra's files and logs go beside the jobs.
            overrides += [f"hydra.sweep.dir={quoted(literal(str(Path(out).expanduser())))}"]
            config = loader.load(overrides)
        job = partial(_job, loader.config_dir, [each.key_or_group for each in swept])
        sweeper = Plugins.instance().instantiate_sweeper(
            hydra_context=context, task_function=job, config=config
        )
        batches = sweeper.sweep([x for x in overrides if not is_hydras(x)]) or ()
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
    settings, unresolved = config.settings, cast(Any, OmegaConf.to_container(composed))
    if settings.out is None and (hydra.run.dir if swept is None else hydra.sweep.subdir) != _UNSET:
        settings.out = hydra.runtime.output_dir
    elif swept is not None and not _names_each_job(str(unresolved["out"]), swept):
        settings.out = str(Path(settings.out or hydra.sweep.dir, config.name(swept)))
    if swept is not None:
        given = (f"{key}={text}" for key, text in config.overrides.items() if key != "out")
        console.result(f"{config.out}: {' '.join(map(system.quoted, given))}")

    torch.set_flush_denormal(True)  # an LSTM's vanishing gradients are slow on Intel's CPUs
    run = Trainer._of(config).fit()
    for split, figures in run.results.items():
        console.result(summarize(split, figures))
    console.result(f"The model is in {run.folder / 'model'}")
    return SOME_FAILED if any(figures["failed"] for figures in run.results.values()) else DONE


def _names_each_job(out: str, swept: list[str]) -> bool:
    used = set(re.findall(r"\$\{(?:hydra:(?:runtime\.choices\.)?)?([\w.]+)\}", out))
    return bool(used & {"job.num", "job.id", "job.override_dirname"} or (used and used >= {*swept}))
