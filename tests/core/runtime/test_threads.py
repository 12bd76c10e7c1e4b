"""Workers follow the affinity mask, sleep while idle, and do not hang a forked child."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from onnx.helper import make_node

import skerry
from support import make_model

PRELUDE = """
import os, signal, sys, threading, time
import numpy as np, skerry

def session(threads):
    options = skerry.SessionOptions(intra_op_num_threads=threads)
    return skerry.InferenceSession(sys.argv[1], options)

def tasks():
    return set(os.listdir("/proc/self/task"))

feeds = {"x": np.ones((256, 256), np.float32)}
"""


@pytest.fixture
def python(tmp_path):
    """Runs a script in a process of its own, with a model that is worth several threads."""
    ones = np.ones((256, 256), np.float32)
    model = make_model(make_node("MatMul", ["x", "w"], ["y"]), {"x": ones}, {"w": ones})
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())

    def run(script):
        command = [sys.executable, "-c", PRELUDE + script, tmp_path / "m.onnx"]
        subprocess.run(command, cwd=Path(skerry.__file__).parents[1], check=True, timeout=60)

    return run


def test_the_default_count_follows_the_affinity_mask(python):
    python("""
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
before = tasks()
s = session(0)
s.run(None, feeds)
assert tasks() == before
""")


def test_idle_workers_sleep(python):
    python("""
before = tasks()
s = session(3)
s.run(None, feeds)
workers = tasks() - before
assert len(workers) == 2

def status(key):
    return [open(f"/proc/self/task/{w}/status").read().split(key)[1].split()[0] for w in workers]

while status("State:") != ["S", "S"]:  # A worker that spins on runs into the timeout
    time.sleep(0.01)
asleep = status("voluntary_ctxt_switches:")
time.sleep(0.2)
assert status("voluntary_ctxt_switches:") == asleep and status("State:") == ["S", "S"]
""")


def test_a_forked_child_can_run_and_drop_a_session(python):
    python("""
s = session(3)
s.run(None, feeds)
if os.fork() == 0:
    right = (s.run(None, feeds)[0] == 256).all()
    del s
    os._exit(0 if right else 1)
assert os.wait()[1] == 0
""")


@pytest.mark.parametrize("work", ["planning", "rewriting", "loading"])
def test_a_child_that_is_forked_while_another_thread_works_can_run(python, tmp_path, work):
    """The other thread meets a new shape in every run, and so is nearly always making a plan."""
    feeds = {"x": np.ones(1, np.float32)}
    nodes = [make_node("Sin", [f"v{i}" if i else "x"], [f"v{i + 1}"]) for i in range(500)]
    if work == "rewriting":  # The sizes of its two inputs may differ, which defers it
        nodes = [make_node("RMSNormalization", ["x", "z"], ["y"])]
        feeds["z"] = feeds["x"]
    model = make_model(nodes, feeds, shapes={name: [name] for name in feeds}, opset=23)
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    python(f"""
shared = session(2)

def run(size):
    s = session(2) if {work == "loading"} else shared
    return s.run(None, dict.fromkeys({list(feeds)}, np.ones(size, np.float32)))[0]

def keep_busy():
    for size in range(10**9):
        run(size % 100 + 2)

threading.Thread(target=keep_busy, daemon=True).start()
for _ in range(20):
    time.sleep(0.002)
    if os.fork() == 0:
        signal.alarm(30)  # Ends a child that hangs
        os._exit(0 if run(1).shape == (1,) else 1)
    assert os.wait()[1] == 0
""")


def test_the_default_is_a_thread_for_each_physical_core(python):
    python("""
def core_of(cpu):
    return open(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list").read()

cpus = os.sched_getaffinity(0)
assert session(0)._model.threads() <= len({core_of(cpu) for cpu in cpus})
os.sched_setaffinity(0, [cpu for cpu in cpus if core_of(cpu) == core_of(min(cpus))])
assert session(0)._model.threads() == 1
""")
