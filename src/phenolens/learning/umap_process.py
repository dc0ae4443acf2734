"""umap-learn in a process of its own: it compiles for a long time, and only a process can be stopped meanwhile.

The child reads a matrix and writes lines: its stage, several times a second, and at last the layout. When
nobody reads them any more it ends, so it does not outlive a parent that was killed.
"""

import io
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

NEIGHBOURS = 15
_STAGE, _LAYOUT = "stage: ", "layout: "


def umap_layout(matrix: NDArray[np.float32], seed: int, report: Callable[[str], None]) -> NDArray[np.float32]:
    encoded, complaint = io.BytesIO(), ""
    np.save(encoded, matrix)
    command, pipe = [sys.executable, "-P", __file__, str(seed)], subprocess.PIPE
    # One thread, since the layout would depend on their number, and the server needs the other cores.
    environment = os.environ | dict.fromkeys(("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, env=environment) as child:
        assert child.stdin
        assert child.stdout
        try:
            with suppress(OSError), child.stdin:  # If the child has failed already, its output says why.
                child.stdin.write(encoded.getbuffer())
            for line in (raw.decode(errors="replace").strip() for raw in child.stdout):
                if line.startswith(_LAYOUT):
                    return np.array(json.loads(line.removeprefix(_LAYOUT)), np.float32)
                if line.startswith(_STAGE):
                    report(line.removeprefix(_STAGE))
                elif line:
                    complaint = line
        finally:
            child.kill()
    raise ChildProcessError(f"UMAP stopped: {complaint or 'the system ended it, perhaps for lack of memory.'}")


def _fit(matrix: NDArray[np.float32], seed: int) -> NDArray[np.float32]:
    from sklearn.neighbors import NearestNeighbors
    from umap import UMAP

    # At this size exact neighbours take less time than compiling the approximate search would.
    distances, neighbours = NearestNeighbors(n_neighbors=NEIGHBOURS).fit(matrix).kneighbors(matrix)
    model = UMAP(NEIGHBOURS, precomputed_knn=(neighbours, distances), random_state=seed, compatibility_layout=False)
    return np.asarray(model.fit_transform(matrix))


def _main() -> None:
    matrix, writing = np.load(io.BytesIO(sys.stdin.buffer.read())), threading.Lock()

    def say(line: str) -> None:
        with writing:
            try:
                print(f"\n{line}", flush=True)  # noqa: T201
            except OSError:
                os._exit(1)

    def keep_reporting() -> None:
        while True:
            say(f"{_STAGE}Laying out {len(matrix):,} cells")
            time.sleep(0.2)

    threading.Thread(target=keep_reporting, daemon=True).start()
    say(_LAYOUT + json.dumps(_fit(matrix, int(sys.argv[1])).tolist()))


if __name__ == "__main__":
    _main()
