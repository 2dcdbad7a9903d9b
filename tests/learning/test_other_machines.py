"""Other systems, clusters, and a network that fails."""

import shutil
import signal
import socket
import subprocess
import sys

import pytest
import tensorflow_datasets as tfds

from jaxtoon import InputError
from jaxtoon.io import imagenet
from jaxtoon.io.dataset import Autotoon
from jaxtoon.training.cluster import join_cluster, listening_host


def test_the_dataset_needs_no_array_record(data, tmp_path):
    """TFDS installs it on Linux alone."""
    script = (
        "import sys; sys.modules['array_record'] = None\n"
        "import jaxtoon; print(*jaxtoon.load_pairs(sys.argv[1]).names)"
    )
    copy = shutil.copytree(data, tmp_path / "not yet prepared")
    done = subprocess.run([sys.executable, "-c", script, copy], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("a b c d e\n", "")


def test_the_builder_honours_a_slice(data, tmp_path):
    builder = Autotoon(str(data), data_dir=str(tmp_path))
    config = tfds.download.DownloadConfig(try_download_gcs=False)
    builder.download_and_prepare(download_config=config)
    parts = builder.as_data_source(["pairs[:2]", "pairs[3:]"])
    assert [[pair["name"] for pair in part] for part in parts] == [[b"a", b"b"], [b"d", b"e"]]


def test_a_failed_download_is_one_line(monkeypatch):
    def fail(*_, revision):
        assert len(revision) == 40
        raise RuntimeError("the connection was lost\nand more")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", fail)
    with pytest.raises(InputError, match=r"^imagenet: .*\(the connection was lost\); give"):
        imagenet.fetch_imagenet()


def test_a_machines_name_is_served_on_every_interface_and_a_number_on_its_own():
    assert listening_host("node0") == "[::]"
    for host in ("localhost", "127.0.0.1", "[::1]"):
        assert listening_host(host) == host


@pytest.mark.parametrize(
    "cluster", [("localhost", 2, 0), ("localhost:0", 2, 0), ("localhost:9", 2, 2)]
)
def test_a_senseless_cluster_is_refused(cluster):
    with pytest.raises(InputError, match="cluster: the"):
        join_cluster(*cluster)


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as busy, pytest.raises(InputError, match="listen"):
        join_cluster(f"127.0.0.1:{busy.getsockname()[1]}", 2, 0)


MEMBER = """
import sys, time, numpy as np
from jaxtoon.training.cluster import join_cluster
join_cluster(sys.argv[1], 2, rank := int(sys.argv[2]))
from jaxtoon.training.loop import everywhere, local
print(local(everywhere(np.float32([1 + rank * 2**-23])))[0].item(), flush=True)
time.sleep(300)
"""


def test_processes_take_the_first_ones_state_and_stop_on_sigterm(free_address):
    command = [sys.executable, "-c", MEMBER, free_address]
    members = [subprocess.Popen([*command, r], stdout=subprocess.PIPE, text=True) for r in "01"]
    try:
        for member in members:
            assert next(line for line in member.stdout if line[0].isdigit()) == "1.0\n"
        for member in reversed(members):
            member.terminate()
            assert member.wait(60) == -signal.SIGTERM
    finally:
        for member in members:
            member.kill()
            member.communicate()
