"""Ray may probe outside addresses, so this runs only where there are none:

unshare --map-root-user --net sh -c 'ip link set lo up && pytest tests/operations/test_cluster.py'
"""

import os
import secrets
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from importlib.util import find_spec

import pytest

import crackkit
from crackkit.synthetic.drive import write_survey
from crackkit.synthetic.road import cracked_road

HOST = "127.0.0.2"  # given 127.0.0.1, Ray looks for an outward address to use instead

pytestmark = pytest.mark.skipif(
    not find_spec("prefect_ray") or [name for _, name in socket.if_nameindex()] != ["lo"],
    reason="needs the ray extra, and a network namespace with loopback alone",
)


@pytest.fixture
def cluster(connected, free_port, wait_for, tmp_path):
    """Two nodes of one core. Gives the address, the environment for clients, and the nodes' process ids."""
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")  # with this, Ray asks no cloud what it is running on
    env = connected | {"HOME": str(tmp_path)}
    env |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    port, nodes = free_port(), []
    common = ["--block", "--num-cpus=1", f"--node-ip-address={HOST}", "--object-store-memory=80000000"]
    with ExitStack() as stack:
        logs = stack.enter_context(tempfile.TemporaryDirectory())  # a short path, for its sockets
        head = ["--head", f"--port={port}", "--include-dashboard=false", f"--temp-dir={logs}"]
        for role in (head, [f"--address={HOST}:{port}"]):
            node = subprocess.Popen(
                ["ray", "start", *role, *common], env=env | {"PYTHONUNBUFFERED": "1"}, stdout=subprocess.PIPE, text=True
            )
            stack.enter_context(node)
            stack.callback(node.terminate)
            assert any("Ray runtime started" in line for line in node.stdout)
            nodes.append(node.pid)
        yield f"{HOST}:{port}", env, nodes


def measuring(nodes):
    """For each of our workers on these nodes, the Ray worker that feeds it."""
    listing = subprocess.run(["ps", "-eww", "-o", "pid=,ppid=,args="], capture_output=True, text=True).stdout
    rows = [line.split(None, 2) for line in listing.splitlines()]
    parent = {int(pid): int(ppid) for pid, ppid, _ in rows}

    def ours(pid):
        return pid in nodes or (pid in parent and ours(parent[pid]))

    return {int(pid): int(ppid) for pid, ppid, args in rows if "popen_loky_posix" in args and ours(int(pid))}


def test_two_nodes_that_lose_a_worker_give_the_single_machine_tables(
    table, store, results, cluster, wait_for, tmp_path
):
    address, env, nodes = cluster
    folder, seen = write_survey(cracked_road(1, 160), tmp_path / "A1", mm_per_px=4, frame_length_m=0.5), {}
    with subprocess.Popen(["crackkit", "ingest", folder, "--store", store, "--ray", address], env=env) as ingest:

        def watch():
            seen.update(measuring(nodes))
            return ingest.poll() is not None

        wait_for(lambda: watch() or len(seen) == 2)
        os.kill(next(iter(seen.values())), signal.SIGKILL)
        wait_for(watch, seconds=600)
    assert ingest.returncode == 0
    assert len(seen) <= 3  # five chunks, and the model loaded once for each Ray worker

    crackkit.ingest(folder, tmp_path / "single")
    assert results(store) == results(tmp_path / "single") and table("cracks")["length_m"].sum() > 50
