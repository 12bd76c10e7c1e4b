"""Runs `skerry_gpu_tests` on one driver, in shards."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor

from bench import BenchError
from bench.gpu.processes import ProgramError, Programs
from bench.gpu.record import Record

PROGRAM = "skerry_gpu_tests"
# A failure may lose the device and so fail every later test. A shard therefore goes on in a new
# process after each of its first few failures, and after every crash.
FRESH_STARTS = 4
TEST = re.compile(
    r"^\[ RUN      \] (\S+)\n(.*?)(?:\[ +(OK|FAILED|SKIPPED) +\] \1\b|\Z)", re.M | re.S
)


def test_names(listing: str) -> list[str]:
    names, suite = [], ""
    for indent, word in re.findall(r"^( *)(\S+)(?: +#.*)?$", listing, re.MULTILINE):
        if indent:
            names.append(suite + word)
        else:
            suite = word
    return [name for name in names if "DISABLED_" not in name]


def run_tests(programs: Programs, record: Record, driver: str, pattern: str, shards: int) -> None:
    key = f"tests/{driver}"
    names = test_names(programs.run(PROGRAM, "--gtest_list_tests", f"--gtest_filter={pattern}"))
    if not names:
        raise BenchError(f"no test matches {pattern}")
    outcomes: dict[str, str] = {}
    lock = threading.Lock()

    def note(ended: dict[str, str]) -> None:
        with lock:
            outcomes.update(ended)
            record.add(
                key,
                passed=list(outcomes.values()).count("OK"),
                skipped=[name for name in outcomes if outcomes[name] == "SKIPPED"],
                failed=[name for name in outcomes if outcomes[name] == "FAILED"],
                not_run=len(names) - len(outcomes),
            )

    def run_shard(left: list[str]) -> None:
        starts = 0
        while left:
            starts += 1
            stops_early = starts <= FRESH_STARTS
            flags = [f"--gtest_filter={':'.join(left)}", *["--gtest_fail_fast"] * stops_early]
            failure = None
            try:
                output = programs.run(PROGRAM, *flags, variables={"SKERRY_TEST_BACKEND": driver})
            except ProgramError as error:
                output, failure = error.output, error
            ended = {}
            for name, text, outcome in TEST.findall(output):
                ended[name] = outcome or "FAILED"
                if ended[name] == "FAILED":
                    reason = f"\nThe program {failure.reason}" if failure and not outcome else ""
                    record.append("log.txt", f"{key}: {name}", text[:3000] + reason)
                    if stops_early:  # The rest are listed as skipped.
                        break
            note(ended)
            if not ended or (failure and "FAILED" not in ended.values()):
                raise failure or BenchError(f"{PROGRAM} ran no test")
            left = [name for name in left if name not in ended]

    note({})
    with ThreadPoolExecutor(shards) as pool:
        list(pool.map(run_shard, [names[first::shards] for first in range(shards)]))
