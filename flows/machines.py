"""Where frames are measured: by this machine's workers, or on a Ray cluster whose nodes see the same paths."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any, NamedTuple

from crackkit.cores import usable_cores
from crackkit.detect.devices import resolve_device
from crackkit.errors import CrackkitError

from .gpus import worker_devices
from .pool import Pool


class Machines(NamedTuple):
    device: str
    workers: int  # the processes that share a chunk of frames
    owner: int  # the thread of the run, as runs in one process do not share workers
    chunks_at_once: int = 2  # which leaves no gap between them
    ray: str | None = None

    @classmethod
    def local(cls, device: str, workers: int | None) -> "Machines":
        if workers is not None and workers < 1:
            raise CrackkitError(f"{workers} workers would do nothing. Give 1 or more.")
        return cls(resolve_device(device), workers or usable_cores(), threading.get_ident())


_pools: dict[Machines, Pool] = {}
_pools_lock = threading.Lock()


def pool_of(machines: Machines) -> Pool:
    """This process's workers for a run. They keep their model from one chunk, and one survey, to the next."""
    with _pools_lock:
        if machines not in _pools:
            _pools[machines] = Pool(worker_devices(machines.device, machines.workers))
        return _pools[machines]


def close_pool(machines: Machines) -> None:
    if pool := _pools.pop(machines, None):
        pool.close()


def task_runner(ray: str | None) -> Any:
    if ray is None:
        from prefect.task_runners import ThreadPoolTaskRunner

        return ThreadPoolTaskRunner()
    if not find_spec("prefect_ray"):
        raise CrackkitError("Running on Ray needs an extra. Install it with: pip install 'crackkit[ray]'")
    if ":" not in ray:  # prefect-ray would start a cluster of its own for 'auto'
        raise CrackkitError(f"{ray!r} is not a Ray address. Give the head node's, such as head:6379.")
    from prefect_ray import RayTaskRunner

    return RayTaskRunner(ray, {"logging_level": "error", "log_to_driver": False})


@contextmanager
def using(device: str, workers: int | None, ray: str | None) -> Iterator[Machines]:
    """For the length of a run, which then leaves no worker behind."""
    with ExitStack() as stack:
        if ray is None:
            machines = Machines.local(device, workers)
            stack.callback(close_pool, machines)
        else:
            try:
                stack.enter_context(task_runner(ray))
            except ConnectionError as error:
                raise CrackkitError(f"No Ray cluster answers at {ray}. Start it, or check the address.") from error
            from prefect_ray.context import remote_options

            machines = _share_of_cluster(device, workers, ray)
            # Without max_calls=0 Ray starts a process, and so loads the model, for every task that has a GPU.
            gpus = int(machines.device == "cuda")
            stack.enter_context(remote_options(num_cpus=machines.workers, num_gpus=gpus, max_calls=0))
        yield machines


def _share_of_cluster(device: str, workers: int | None, address: str) -> Machines:
    """A chunk takes one GPU, if the cluster has any, and `workers` cores: by default that GPU's share of its node."""
    import ray

    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    sizes = [(int(node.get("CPU", 0)), int(node.get("GPU", 0))) for node in nodes]
    if on_gpus := device != "cpu" and (device != "auto" or any(gpus for _, gpus in sizes)):
        cores = workers or max(1, min((cpus // gpus for cpus, gpus in sizes if gpus), default=1))
        seats = sum(min(cpus // cores, gpus) for cpus, gpus in sizes)
    else:
        cores = workers or 1
        seats = sum(cpus // cores for cpus, _ in sizes)
    if cores < 1 or not seats:  # Ray would wait for ever
        needs = f"{cores} cores" + " and a GPU" * on_gpus
        raise CrackkitError(f"No node at {address} has {needs}. Change --workers or --device.")
    return Machines("cuda" if on_gpus else "cpu", cores, threading.get_ident(), 2 * seats, address)
