"""The same flows with their chunks on a Ray cluster, whose nodes see the folders and the store at the same paths."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from crackkit.flows.runner import FlowRunner

from crackkit.errors import CrackkitError
from crackkit.jobs.runner import Chunk, Runner, Tick, measure_chunk
from crackkit.jobs.summary import Summary


@dataclass
class RayRunner(FlowRunner):
    """A task takes one GPU, if the cluster has any, and `workers` cores: by default that GPU's share of its node."""

    address: str = ""

    def check(self) -> None:
        if not find_spec("prefect_ray"):
            raise CrackkitError("Running on Ray needs an extra. Install it with: pip install 'crackkit[ray]'")
        if ":" not in self.address:  # prefect-ray would start a cluster of its own for 'auto'
            raise CrackkitError(f"{self.address!r} is not a Ray address. Give the head node's, such as head:6379.")

    def prepare(self, model: Path, frames: int) -> None:
        """No frame is measured on this machine."""

    def run(self, name: str, parameters: dict[str, Any], work: Callable[[], Summary]) -> Summary:
        from prefect_ray import RayTaskRunner

        def on_cluster() -> Summary:
            with ExitStack() as stack:
                try:
                    self._ray = stack.enter_context(
                        RayTaskRunner(self.address, {"logging_level": "error", "log_to_driver": False})
                    )
                except ConnectionError as error:
                    raise CrackkitError(
                        f"No Ray cluster answers at {self.address}. Start it, or check the address."
                    ) from error
                return work()

        return super().run(name, parameters, on_cluster)

    def workers_a_chunk(self) -> int:
        return self._shares()[0]

    def measure_chunks(self, model: Path, chunks: Sequence[Chunk], tick: Tick) -> None:
        from crackkit.flows import tasks
        from prefect_ray.context import remote_options

        cores, gpus, seats = self._shares()

        def submit(chunk: Chunk) -> Any:
            work = partial(_measure_on_node, chunk, model, "cuda" if gpus else "cpu", cores)
            future = self._ray.submit(tasks.measure_chunk, {"work": work})
            future.add_done_callback(lambda _: tick(len(chunk.frames)))
            return future

        # Without max_calls=0 Ray starts a process, and so loads the model, for every task that has a GPU.
        with remote_options(num_cpus=cores, num_gpus=gpus, max_calls=0):
            self.in_turn(chunks, submit, at_once=2 * seats)

    def _shares(self) -> tuple[int, int, int]:
        """Cores and GPUs for a task, and how many tasks the cluster runs at once."""
        import ray

        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        gpus = int(self.device != "cpu" and (self.device != "auto" or any(node.get("GPU") for node in nodes)))
        sizes = [(int(node.get("CPU", 0)), int(node.get("GPU", 0))) for node in nodes]
        if gpus:
            cores = self.workers or max(1, min((cpu // gpu for cpu, gpu in sizes if gpu), default=1))
            seats = sum(min(cpu // cores, gpu) for cpu, gpu in sizes)
        else:
            cores = self.workers or 1
            seats = sum(cpu // cores for cpu, _ in sizes)
        if cores < 1 or not seats:  # Ray would wait for ever
            needs = f"{cores} cores" + " and a GPU" * gpus
            raise CrackkitError(f"No node at {self.address} has {needs}. Change --workers or --device.")
        return cores, gpus, seats


def _measure_on_node(chunk: Chunk, model: Path, device: str, workers: int) -> None:
    runner = _runner_of_this_process(device, workers)
    try:
        measure_chunk(chunk, runner.pool(model))
    except BaseException:
        runner.close()
        raise


@cache
def _runner_of_this_process(device: str, workers: int) -> Runner:
    return Runner(device, workers)
