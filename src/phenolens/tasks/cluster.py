"""Running tasks on a Dask cluster."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, ParamSpec, TypeVar

from phenolens.errors import InputError
from phenolens.tasks.processes import prepare_worker
from phenolens.tasks.runner import Runner
from phenolens.version import __version__

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_CONNECT_SECONDS = 10


@contextmanager
def on_cluster(address: str, runner: Runner | None = None, *, slots: int | None = None) -> Iterator[Runner]:
    """A context manager that gives a `Runner` whose tasks run on the Dask cluster at `address`.

    The workers need this release of Phenolens, and must see the images and the study under the same paths.
    `slots` is how many tasks run at once; by default, as many as the workers that are there now have threads.
    """
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError('--scheduler needs Dask. In the clone, run: pip install ".[cluster]"') from None
    runner = runner or Runner()
    try:
        client: Any = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address} ({error}). Check the address.") from None
    with client:
        if not client.nthreads():
            runner.progress.note(f"Waiting for the first worker to join {address}.")
            client.wait_for_workers(1)
        _check_releases(client)
        client.register_worker_callbacks(prepare_worker)
        try:
            yield replace(runner, executor=_Opaque(client), slots=slots or sum(client.nthreads().values()))
        except KilledWorker:
            raise InputError(
                "One task killed every worker that tried it, most likely for lack of memory. Give the workers more, "
                "and run the command again; finished work is kept."
            ) from None


class _Opaque(Executor):
    """Hands Dask each call as one object, as it would otherwise search the arguments for tasks of its own."""

    def __init__(self, client: Any) -> None:
        self._executor: Executor = client.get_executor(pure=False)

    def submit(
        self, task: Callable[Arguments, Result], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Future[Result]:
        return self._executor.submit(partial(task, *args, **kwargs))


def _check_releases(client: Any) -> None:
    def release() -> str:  # Being local, it travels by value, so that it runs where Phenolens is absent too.
        from importlib.metadata import distributions

        return next((f"Phenolens {found.version}" for found in distributions(name="phenolens")), "no Phenolens")

    for worker, found in client.run(release).items():
        if found != f"Phenolens {__version__}":
            raise InputError(f"The worker at {worker} has {found}, and this is {__version__}. Install the same there.")
