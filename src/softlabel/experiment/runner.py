"""Run many trials: in this process, on all cores, or on a Dask cluster, with the same results."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, contextmanager
from importlib.util import find_spec
from typing import Any, TypeAlias

import joblib

from softlabel import _progress, _sharing
from softlabel._device import on_device
from softlabel.data import Data
from softlabel.errors import InputError, import_extra
from softlabel.experiment import cache as caching
from softlabel.experiment.trial import Trial
from softlabel.pretrained.running import chosen_device
from softlabel.results.outcomes import Result

Job: TypeAlias = tuple[Data, Trial]
_Finished: TypeAlias = Generator[tuple[int, Result], None, None]
_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.1


def run_all(
    jobs: Sequence[Job],
    *,
    n_jobs: int = -1,
    cache: str | os.PathLike[str] | None = None,
    scheduler: str | None = None,
) -> list[Result]:
    """The result of each job, in order. Each is stored in `cache` as soon as it is known."""
    if n_jobs == 0:
        raise InputError("The number of jobs cannot be 0. Give 1 or more, or -1 for all cores.")
    folder = None if cache is None else caching.Cache(cache)
    paths = [folder.path(*job) if folder else None for job in jobs]
    results = {i: found for i, path in enumerate(paths) if (found := caching.load(path))}
    waiting = {i: jobs[i] for i in _split_by_split(jobs) if i not in results}
    if waiting:
        finished = _on_cluster(waiting, scheduler) if scheduler else _on_cores(waiting, n_jobs)
        splits = {(id(data), trial.partition) for data, trial in jobs}
        with (
            _handling(signal.SIGTERM, _exit),
            closing(finished),
            _progress.track(
                "Fitting", len(jobs), len(results), len(jobs) // len(splits)
            ) as advance,
        ):
            for i, result in finished:
                results[i] = result
                caching.store(paths[i], result)
                advance()
        _sharing.forget()
    return [results[i].worded() for i in range(len(jobs))]


def _split_by_split(jobs: Sequence[Job]) -> list[int]:
    """An order in which the methods on one split follow one another, and so can share work."""
    splits: dict[tuple[int, object], list[int]] = {}
    for i, (data, trial) in enumerate(jobs):
        splits.setdefault((id(data), trial.partition), []).append(i)
    return [i for same in splits.values() for i in same]


def _run(index: int, data: Data, trial: Trial, device: str | None = None) -> tuple[int, Result]:
    with on_device(device):
        return index, trial.run(data)


def _on_cores(jobs: dict[int, Job], n_jobs: int) -> _Finished:
    """Only this process uses a GPU, which has no room for a copy of the model in each worker.

    Those find the frozen features in the cache.
    """
    waiting, device = dict(jobs), "cpu" if joblib.effective_n_jobs(n_jobs) > 1 else None
    tuning = [i for i, (_, trial) in jobs.items() if trial.recipe.estimator._finetunes]
    if device and tuning and find_spec("sentence_transformers") and chosen_device() != "cpu":
        yield from (_run(i, *waiting.pop(i)) for i in tuning)
    with joblib.parallel_config("loky", inner_max_num_threads=1):  # reaches Accelerate too
        parallel = joblib.Parallel(n_jobs, return_as="generator_unordered", batch_size=1)
    while waiting:
        try:
            calls = [joblib.delayed(_run)(i, *job, device) for i, job in waiting.items()]
            # Workers that start meanwhile stay deaf to Ctrl-C, so they print no tracebacks.
            with _handling(signal.SIGINT, signal.SIG_IGN):
                results = parallel(calls)
            for i, result in results:
                del waiting[i]
                yield i, result
        except BrokenExecutor:
            # A worker died, as when memory runs out, and took the pool along. Running the
            # trials that had been handed out one at a time shows which of them is to blame.
            for i in list(waiting)[: 2 * joblib.effective_n_jobs(n_jobs)]:
                try:
                    yield from parallel([joblib.delayed(_run)(i, *waiting.pop(i), device)])
                except BrokenExecutor:
                    yield i, Result(error="Its process died, perhaps for lack of memory.")


@contextmanager
def _handling(number: signal.Signals, handler: Any) -> Iterator[None]:
    """Handle a signal so inside the block, unless the program has a use of its own for it."""
    before = signal.getsignal(number)
    is_free = before == signal.SIG_DFL or (number == signal.SIGINT and before is not None)
    if not is_free or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, before)


def _exit(number: int, frame: object) -> None:
    """By default SIGTERM ends this process alone. After an exception, joblib ends the workers."""
    raise SystemExit(128 + number)


def _on_cluster(jobs: dict[int, Job], address: str) -> _Finished:
    distributed = import_extra("distributed", extra="dask", purpose="Running on a cluster")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address} ({error}). Give the address that "
            "`dask scheduler` prints, such as tcp://127.0.0.1:8786."
        ) from error
    with client:
        ours = caching.versions()
        for worker, found in client.run(caching.versions, on_error="return").items():
            # An OSError is a worker that left, which the scheduler will work around.
            if not isinstance(found, OSError):
                _check_versions(worker, found, ours)
        datasets = {id(data): data for data, _ in jobs.values()}
        with warnings.catch_warnings():
            # Scattered data dies with its worker. As a task, the scheduler can send it again.
            warnings.filterwarnings("ignore", "Sending large graph")
            held = {key: client.submit(_hold, data, pure=False) for key, data in datasets.items()}
        indices = {
            client.submit(_run_checked, ours, trial, held[id(data)], pure=False): i
            for i, (data, trial) in jobs.items()
        }
        finished = distributed.as_completed(indices, loop=client.loop)
        for _ in indices:
            while not finished.has_ready():
                if not client.nthreads():
                    message = (
                        f"The scheduler has no workers. Waiting for one: dask worker {address}"
                    )
                    warnings.warn(message, stacklevel=1)
                time.sleep(_POLL_SECONDS)
            future = next(finished)
            try:
                result = future.result()
            except InputError:  # from the check of versions: a trial keeps its own errors
                raise
            except Exception as error:
                result = Result.failure(error)
            yield indices[future], result


def _run_checked(ours: dict[str, str], trial: Trial, data: Data) -> Result:
    """Run on a worker, which may have joined since the start."""
    from distributed import get_worker

    _check_versions(get_worker().address, caching.versions(), ours)
    return trial.run(data)


def _check_versions(worker: str, found: object, ours: dict[str, str]) -> None:
    """An extra that one side lacks is no mismatch: a method that needs it says so."""
    if not isinstance(found, dict) or any(found.get(name, v) != v for name, v in ours.items()):
        raise InputError(
            f"The worker {worker} has {found}, but this machine has {ours}. Install the same "
            "releases on both."
        )


def _hold(data: Data) -> Data:
    return data
