"""Real processes that run a command, and meet a fault at a chosen point.

They are forked from a server that has imported this module, which saves each one seconds of imports.
"""

import itertools
import multiprocessing
import os
import resource
import signal
import socket
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch._dynamo  # noqa: F401 (every optimizer imports it)
import yaml

from reldl import api  # noqa: F401
from reldl.cli import app
from reldl.models import auto, gnn, trees
from reldl.training import journal, loop
from tests.models import clubs

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these tests fork, and name Linux's loopback interface")

SHORT = [(gnn, "MAX_ROUNDS", 3), (trees, "MAX_TREES", 20), (auto.blend, "choose_share", lambda *_, **__: 0.5)]
"""Little training, and every part of `auto` is kept."""


def write_source(folder, frames=None):
    """The arguments of `train` that read the clubs from a new folder."""
    frames = frames or clubs.tables(members=60)
    folder.mkdir()
    for name, frame in frames.items():
        frame.to_parquet(folder / f"{name}.parquet")
    schema = folder.with_suffix(".yaml")
    schema.write_text(yaml.safe_dump({"tables": {name: clubs.KEYS[name] for name in frames}}))
    splits = ["--val-at", clubs.SPLITS["val_at"], "--test-at", clubs.SPLITS["test_at"]]
    return [folder, clubs.QUERY, "--schema", schema, *splits, "--threads", 1, "--device", "cpu"]


@dataclass
class Ended:
    code: int
    stdout: str
    stderr: str


def run(folder, arguments, *faults):
    return _wait([_start(folder, {}, arguments, faults)])[0]


def run_ranks(folder, *jobs):
    """One rank for each job of (arguments, *faults), with the variables that torchrun sets, on loopback."""
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "GLOO_SOCKET_IFNAME": "lo"}
    return _wait(
        [
            _start(folder, {**shared, "WORLD_SIZE": len(jobs), "RANK": rank, "LOCAL_RANK": rank}, arguments, faults)
            for rank, (arguments, *faults) in enumerate(jobs)
        ]
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def before_call(owner, name, number, action):
    """Run `action` as a function is called for the `number`th time."""
    original, calls = getattr(owner, name), itertools.count(1)

    def patched(*arguments, **options):
        if next(calls) == number:
            action()
        return original(*arguments, **options)

    setattr(owner, name, patched)


def signal_at_step(number, step):
    before_call(loop, "_step", step, lambda: os.kill(os.getpid(), number))


def kill_while_saving():
    """When one of the model's files is written, and the next is not."""
    before_call(Path, "write_bytes", 2, lambda: os.kill(os.getpid(), signal.SIGKILL))


def write_at_every_chance():
    journal.SECONDS_BETWEEN_WRITES = 0


def limit_files(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def _start(folder, variables, arguments, faults):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    log = Path(folder, f"rank-{variables.get('RANK', 0)}")
    process = context.Process(target=_main, args=(log, variables, arguments, faults), daemon=True)
    process.start()
    return process, log


def _wait(started):
    try:
        for process, _ in started:
            process.join(180)
            assert process.exitcode is not None, "the process hangs"
    finally:
        for process, _ in started:
            process.kill()
    return [Ended(p.exitcode, *(log.with_suffix(s).read_text() for s in (".out", ".err"))) for p, log in started]


def _main(log, variables, arguments, faults):
    os.environ.update({name: str(value) for name, value in variables.items()})
    for descriptor, suffix in ((1, ".out"), (2, ".err")):
        os.dup2(os.open(log.with_suffix(suffix), os.O_WRONLY | os.O_CREAT | os.O_TRUNC), descriptor)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    for owner, name, value in SHORT:
        setattr(owner, name, value)
    for fault in faults:
        fault()
    app([str(argument) for argument in arguments], prog_name="reldl")
