"""Every feature through the command line, the library and HTTP, on a small input, a usual one and ten times that.

    python benchmarks/interfaces.py [SETTING...] [--seed N] [--scales 0.1 1 10]

Each cell gives seconds at the three sizes. A command is timed from a cold start; a call in a new process, once the
names in it are imported; a request on a server that has been warmed up, until its job is done. The seed is new each
time, unless it is given.
"""

import argparse
import random
import re
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

from costs import apart, cost_of, phenolens
from workloads import SETTINGS

TIMED_CALL = """
import time, phenolens
{imports}
start = time.perf_counter()
{call}
print(time.perf_counter() - start)
"""


def through_the_library(call):
    imports = "; ".join(re.findall(r"phenolens\.\w+", call))
    return float(cost_of([sys.executable, "-c", TIMED_CALL.format(imports=imports, call=call)]).printed)


def through_http(setting, folder):
    """Seconds by the name of each work that the workbench has."""
    from serving import serve

    seconds, result = {}, None
    with serve(folder / "study") as (_, client, _):
        client.post("/warm-up")
        for work in (work for work in SETTINGS[setting].works if work.request):
            path, body = work.request(folder, result)
            start = time.perf_counter()
            job = client.post(path, json=body).raise_for_status().json()
            while job.get("state") == "running":
                time.sleep(0.02)
                job = next(each for each in client.get("/status").json()["jobs"] if each["id"] == job["id"])
            if job.get("state") == "failed":
                sys.exit(f"{path}: {job['reason']}")
            seconds[work.name], result = time.perf_counter() - start, job.get("result")
    return seconds


def measure(setting, scale, seed):
    """For each work: the command's cost, the call's seconds, and the request's or None."""
    _, write, works = SETTINGS[setting]
    with tempfile.TemporaryDirectory() as scratch:
        inputs, typed, called = folders = [Path(scratch, name) for name in ("in", "typed", "called")]
        for folder in folders:
            folder.mkdir()
        apart(write, inputs, scale, seed)
        with chdir(typed):
            commands = [phenolens(*work.command.split()) for work in works]
        with chdir(called):
            calls = [through_the_library(work.call) for work in works]
        requests = apart(through_http, setting, typed) if any(work.request for work in works) else {}
    return list(zip(commands, calls, (requests.get(work.name) for work in works), strict=True))


def three(values, form=".1f"):
    return " / ".join(format(value, form) for value in values if value is not None)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("settings", nargs="*", help=", ".join(SETTINGS))
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--scales", type=float, nargs="+", default=[0.1, 1, 10])
    given = parser.parse_args()
    for setting in given.settings or SETTINGS:
        print(f"{SETTINGS[setting].usual}, from seed {given.seed}:\n")
        print("| | Command, s | Library, s | HTTP, s | Command's peak, MB | Growth |\n|---|---|---|---|---|---|")
        by_size = [measure(setting, scale, given.seed) for scale in given.scales]
        for work, *sizes in zip(SETTINGS[setting].works, *by_size, strict=True):
            commands, calls, requests = zip(*sizes, strict=True)
            walls, peaks = [cost.wall for cost in commands], [cost.megabytes for cost in commands]
            growth = f"{max(walls[-1] / walls[-2], calls[-1] / calls[-2]):.1f}x" if len(sizes) > 1 else ""
            cells = work.name, three(walls), three(calls, ".2f"), three(requests, ".2f"), three(peaks, ",.0f"), growth
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
