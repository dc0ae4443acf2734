"""Every feature through the command line, the library and HTTP, on a small input, a usual one and ten times that.

    python benchmarks/interfaces.py [SETTING...] [--seed N] [--scales 0.1 1 10]

Each cell gives seconds at the three sizes. A command is timed from a cold start; a call in a new process, once the
names in it are imported; a request on a server that has been warmed up, until its job is done. A peer, where there is
one, is timed as a whole process and as a call. The seed is new each time, unless it is given.
"""

import argparse
import random
import re
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import peers
from costs import Cost, apart, cost_of, phenolens
from workloads import SETTINGS

TIMED = """
import sys, time
sys.path.append({here!r})
{preparation}
start = time.perf_counter()
{call}
print(time.perf_counter() - start)
"""


class Timed(NamedTuple):
    command: Cost
    call: float
    request: float | None
    peer: Cost | None
    """Its whole process; it prints the seconds of its call."""


def in_python(preparation, call):
    code = TIMED.format(here=str(Path(__file__).resolve().parent), preparation=preparation, call=call)
    return cost_of([sys.executable, "-c", code])


def through_the_command_line(work):
    with work.around():
        return phenolens(*work.command.split())


def through_the_library(work):
    imports = "; ".join(["import phenolens", *re.findall(r"phenolens\.\w+", work.call)])
    with work.around():
        return float(in_python(imports, work.call).printed)


def through_the_peer(work):
    return in_python(f"import peers; work = peers.{work.peer}", "work()") if work.peer else None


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


def measure(setting, scale, seed, rehearse):
    _, write, works = SETTINGS[setting]
    with tempfile.TemporaryDirectory() as scratch:
        inputs, typed, called = folders = [Path(scratch, name) for name in ("in", "typed", "called")]
        for folder in folders:
            folder.mkdir()
        apart(write, inputs, scale, seed)
        with chdir(typed):
            commands = list(map(through_the_command_line, works))
        with chdir(called):
            if rehearse:  # A peer may have kernels of its own to compile.
                list(map(through_the_peer, works))
            calls, rivals = list(map(through_the_library, works)), list(map(through_the_peer, works))
        requests = apart(through_http, setting, typed) if any(work.request for work in works) else {}
    return list(map(Timed, commands, calls, (requests.get(work.name) for work in works), rivals))


def each_size(values, form=".1f"):
    return " / ".join(format(value, form) for value in values if value is not None)


def own_row(work, sizes):
    walls, calls = [timed.command.wall for timed in sizes], [timed.call for timed in sizes]
    return (
        work.name,
        each_size(walls),
        each_size(calls, ".2f"),
        each_size((timed.request for timed in sizes), ".2f"),
        each_size((timed.command.megabytes for timed in sizes), ",.0f"),
        f"{max(walls[-1] / walls[-2], calls[-1] / calls[-2]):.1f}x" if len(sizes) > 1 else "",
    )


def peer_rows(work, sizes):
    name = getattr(peers, work.peer.partition("(")[0]).__doc__
    yield own_row(
        work._replace(name=f"Peer: {name}"), [Timed(t.peer, float(t.peer.printed), None, None) for t in sizes]
    )
    cold = each_size(timed.peer.wall / timed.command.wall for timed in sizes)
    called = each_size(float(timed.peer.printed) / timed.call for timed in sizes)
    yield "**The peer's time over ours**", f"**{cold}**", f"**{called}**", "", "", ""


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("settings", nargs="*", help=", ".join(SETTINGS))
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--scales", type=float, nargs="+", default=[0.1, 1, 10])
    given = parser.parse_args()
    for setting in given.settings or SETTINGS:
        print(f"{SETTINGS[setting].usual}, from seed {given.seed}:\n")
        print("| | Command, s | Library, s | HTTP, s | Command's peak, MB | Growth |\n|---|---|---|---|---|---|")
        by_size = [measure(setting, scale, given.seed, scale == given.scales[0]) for scale in given.scales]
        for work, *sizes in zip(SETTINGS[setting].works, *by_size, strict=True):
            for row in (own_row(work, sizes), *(peer_rows(work, sizes) if work.peer else ())):
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
