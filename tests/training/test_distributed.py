"""Sharing a batch between processes, passes and precisions leaves the update as it was."""

import json
import socket
import subprocess
import sys

import pytest
import torch
from commands import TINY, ctcasr

# Dropout's masks depend on a pass's shape. Adam's moments show a gradient's scale unless clipped.
EXACT = (*TINY, "encoder.dropout=0", "train.clip=1e9", "train.batch_seconds=7")
EXACT += ("train.precision=float32", "augment.join=0.5", "augment.babble=0.5")
EXACT += ("train.prior_scale=0.1", "train.consistency=0.1")


def outcome(run):
    state = torch.load(max(run.glob("checkpoints/*")), weights_only=True)
    muon, adam = (each["state"] for each in state["optimizers"])
    moments = {place: each["momentum"] for place, each in muon.items()}
    moments |= {f"adam {place}": each["exp_avg"] for place, each in adam.items()}
    losses = [[epoch["loss"], epoch["dev_loss"]] for epoch in state["history"]]
    return state["network"], moments, torch.tensor(losses)


@pytest.fixture(scope="module")
def alone(tmp_path_factory, small_manifest):
    out = tmp_path_factory.mktemp("alone")
    assert ctcasr("train", f"data.root={small_manifest}", f"out={out}", *EXACT).status == 0
    return out


@pytest.mark.slow
def test_two_nodes_make_the_same_updates_as_one_process(alone, small_manifest, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--nproc-per-node=1"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    train = ["-m", "ctcasr.train", f"data.root={small_manifest}", "out=run", *EXACT]
    train += ["device=cpu", "train.accumulate=2"]  # so that some passes have no utterance
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    nodes = []
    for rank in range(2):
        (tmp_path / str(rank)).mkdir()  # the nodes share no run folder
        command = ["env", "OMP_NUM_THREADS=1", f"GLOO_SOCKET_IFNAME={loopback}", *torchrun]
        command += [f"--node-rank={rank}", *train]
        with (tmp_path / "log").open("ab") as stream:
            pipes = {"stdout": subprocess.PIPE, "stderr": stream}
            nodes.append(subprocess.Popen(command, cwd=tmp_path / str(rank), **pipes))
    try:
        leader, other = (node.communicate(timeout=600)[0] for node in nodes)
    finally:
        for node in nodes:
            node.terminate()
    log = (tmp_path / "log").read_bytes()
    assert [node.returncode for node in nodes] == [0, 0], log.decode()
    assert b"deprecated" not in log
    assert b"strides" not in log
    assert (leader.count(b"WER"), other) == (2, b"")
    run = tmp_path / "0" / "run"
    torch.testing.assert_close(outcome(run), outcome(alone), atol=2e-4, rtol=1e-3)
    results = [json.loads((each / "results.json").read_bytes()) for each in (run, alone)]
    assert results[0] == results[1]


def test_accumulating_makes_the_same_updates(alone, small_manifest, tmp_path):
    ctcasr("train", f"data.root={small_manifest}", f"out={tmp_path}", *EXACT, "train.accumulate=5")
    torch.testing.assert_close(outcome(tmp_path), outcome(alone), atol=2e-4, rtol=1e-3)


def test_bfloat16_follows_float32(alone, small_manifest, tmp_path):
    data = f"data.root={small_manifest}"
    ctcasr("train", data, f"out={tmp_path}", *EXACT, "train.precision=bfloat16")
    ours, theirs = outcome(tmp_path)[2], outcome(alone)[2]
    assert not ours.equal(theirs)
    torch.testing.assert_close(ours, theirs, atol=0, rtol=0.02)
