"""What GPUs, other file systems and Slurm would meet, as far as a CPU can stand in for them."""

import errno
import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import pytest
import torch
from commands import TINY, ctcasr
from hooks import on

from ctcasr import InputError, devices, system
from ctcasr.training import distributed
from ctcasr.training.distributed import ProcessGroup


@pytest.fixture
def gpus(monkeypatch):
    """Pretends to CUDA. Lists the devices that are computed on, and fails with any ``fault``."""
    used = mock.Mock(names=[], fault=None)

    def ones(size, device):
        used.names.append(device)
        if used.fault:
            raise RuntimeError(used.fault)
        return torch.zeros(size)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", ones)
    return used


def test_a_gpu_without_kernels_is_passed_over_with_the_reason(gpus, caplog):
    caplog.set_level("INFO")
    assert devices.choose_device("auto").type == "cuda"
    assert "never been tested" in caplog.text
    gpus.fault = "CUDA error: no kernel image is available for execution on the device"
    assert devices.choose_device("auto").type == "cpu"
    assert "no kernel image" in caplog.text
    with pytest.raises(InputError, match="no kernel image"):
        devices.choose_device("cuda")


@pytest.mark.parametrize("name", ["auto", "cuda"])
def test_a_rank_touches_only_its_own_gpu(gpus, monkeypatch, name):
    monkeypatch.setenv("WORLD_SIZE", "4")
    monkeypatch.setenv("LOCAL_RANK", "3")
    gpus.fault = "stop here"
    with pytest.raises(InputError, match="stop here"):
        ProcessGroup.join(name)
    assert gpus.names == ["cuda:3"]


def test_several_processes_never_pick_mps(gpus, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert devices.choose_device("auto").type == "mps"
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setattr(distributed, "distributed", mock.Mock())
    monkeypatch.setattr(distributed, "_control_group", mock.Mock())
    assert ProcessGroup.join("auto").device.type == "cpu"


def test_float32_has_no_tf32_and_adamw_gets_gradients_like_its_weights(fit):
    seen = set()

    def reorder(loop):
        for weight in loop.network.parameters():
            weight.grad = weight.grad.transpose(0, -1).contiguous().transpose(0, -1)

    def check(loop):
        alike = all(x.grad.stride() == x.stride() for x in loop.network.parameters())
        seen.add((torch.backends.cudnn.allow_tf32, alike))

    settings = {"train.precision": "float32", "train.optimizer": "adamw", "train.epochs": 1}
    fit(settings, hooks=[on(before_update=reorder, after_step=check)])
    assert seen == {(False, True)}
    assert torch.backends.cudnn.allow_tf32


@pytest.mark.skipif(not hasattr(torch.backends.cudnn, "conv"), reason="needs fp32_precision")
@pytest.mark.parametrize("before", [("tf32", "tf32"), ("ieee", "tf32"), ("ieee", "ieee")])
def test_tf32_is_switched_off_and_back_whichever_flags_a_program_uses(before):
    convolutions, lstms = torch.backends.cudnn.conv, torch.backends.cudnn.rnn
    try:
        convolutions.fp32_precision, lstms.fp32_precision = before
        with devices.without_tf32():
            assert convolutions.fp32_precision == lstms.fp32_precision == "ieee"
        assert (convolutions.fp32_precision, lstms.fp32_precision) == before
    finally:
        torch.backends.cudnn.allow_tf32 = True


def test_a_file_system_without_locks(small_manifest, tmp_path, monkeypatch):
    monkeypatch.setattr(system, "lock", mock.Mock(side_effect=OSError(errno.ENOSYS, "no locks")))
    failure = sqlite3.OperationalError("disk I/O error")
    with mock.patch.object(sqlite3, "connect", side_effect=failure):
        finished = ctcasr("train", f"data.root={small_manifest}", f"out={tmp_path}", *TINY)
    assert (finished.status, "train.cache=DIR on a local disk" in finished.stderr) == (2, True)


@pytest.mark.slow
@pytest.mark.posix
def test_the_slurm_script_saves_requeues_and_goes_on(small_manifest, tmp_path):
    """Two processes meet the time limit, are pre-empted, and then finish."""
    stand_ins = {
        "srun": f'echo $$ > {tmp_path}/step; [ "$1" = --cpus-per-task=7 ] && shift && exec "$@"',
        "scancel": f"kill -TERM $(cat {tmp_path}/step)",
        "scontrol": f'[ "$1" = show ] && echo 127.0.0.1 || echo "$@" >> {tmp_path}/requeued',
        "torchrun": f'exec {sys.executable} -m torch.distributed.run --local-addr=127.0.0.1 "$@"',
    }
    for name, line in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / name).chmod(0o755)
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    job = os.getpid() % 10000
    slurm = {"JOB_ID": job, "JOB_NODELIST": "a", "NNODES": 1, "GPUS_ON_NODE": 2, "CPUS_PER_TASK": 7}
    environment = os.environ | {f"SLURM_{key}": str(x) for key, x in slurm.items()}
    environment |= {"PATH": f"{tmp_path}:{os.environ['PATH']}", "GLOO_SOCKET_IFNAME": loopback}
    script, metrics = (
        Path(__file__).parents[2] / "examples/train.sbatch",
        tmp_path / "run/metrics.jsonl",
    )
    command = ["bash", script, f"data.root={small_manifest}", f"out={tmp_path}/run", *TINY]
    command += ["device=cpu", "train.epochs=24"]

    def epochs():
        return metrics.read_text().splitlines() if metrics.exists() else []

    for signalled in (signal.SIGUSR1, signal.SIGTERM, None):
        before = len(epochs())
        with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as batch:
            while len(epochs()) == before and batch.poll() is None:
                time.sleep(0.02)
            if signalled:
                batch.send_signal(signalled)
            if signalled == signal.SIGTERM:  # which Slurm sends to the job's steps too
                subprocess.run([tmp_path / "scancel"], check=True)
            log = batch.communicate(timeout=300)[1]
        assert ("Saved step" in log, "Resuming" in log) == (bool(signalled), bool(before)), log
    assert batch.returncode == 0
    assert (tmp_path / "requeued").read_text() == f"requeue {job}\n"
    assert [json.loads(line)["epoch"] for line in epochs()] == list(range(1, 25))
