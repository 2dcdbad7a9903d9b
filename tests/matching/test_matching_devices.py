import json
import os
import re
import runpy
import socket
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import cyclo
from cyclo.core.envelopes import sketch

SCRIPT = """
import json, sys, jax, numpy as np, cyclo
if sys.argv[1:]:
    jax.distributed.initialize(
        sys.argv[1], 2, int(sys.argv[2]),
        cluster_detection_method="deactivate", coordinator_bind_address=sys.argv[1],
    )
rng = np.random.default_rng(0)
walks = (rng.integers(-3, 4, (m, 20)).cumsum(axis=0) for m in rng.integers(33, 49, 204))
probe, *items = [(walk + rng.integers(256)).clip(0, 255).astype(np.uint8) for walk in walks]

def results(devices):
    gallery = cyclo.make_gallery(items, devices=devices)
    hits = cyclo.search(probe, gallery)
    assert gallery.sketches
    shares = {len(block.strips.sharding.device_set) for block in gallery.blocks}
    return [*shares], [cyclo.distances(probe, gallery).tolist(), np.array(hits).tolist()]

print(json.dumps(results(jax.devices() if sys.argv[1:] else None)))
"""


def start(devices, *arguments):
    env = {**os.environ, "JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    command = [sys.executable, "-c", SCRIPT, *map(str, arguments)]
    return subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True)


def outcomes(*children):
    try:
        lines = [child.communicate(timeout=300)[0].splitlines() for child in children]
    finally:
        for child in children:
            child.kill()
    return [json.loads(output[-1]) for output in lines]


@pytest.fixture(scope="module")
def on_one_device():
    ((shares, results),) = outcomes(start(1))
    assert shares == [1]
    return results


def test_eight_devices_share_203_items_and_agree_with_one(on_one_device):
    assert outcomes(start(8)) == [[[8], on_one_device]]


def test_two_processes_agree_with_one(on_one_device):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    assert outcomes(start(1, address, 0), start(1, address, 1)) == [[[2], on_one_device]] * 2


@pytest.mark.parametrize(("values", "dtype"), [(384, np.uint8), (3, np.uint8)])
def test_the_matcher_lowers_for_cuda_and_tpu(draw, values, dtype):
    probe, *items = draw([40, 33, 48], values, dtype)
    gallery = cyclo.make_gallery(items)

    def match(a):
        soft = jax.grad(cyclo.soft_distance)(a.astype(np.float32), items[0])
        return cyclo.distances(a, gallery, band=4, partial=True), soft

    text = jax.export.export(jax.jit(match), platforms=["cuda", "tpu"])(probe).mlir_module()
    assert "stablehlo.while" in text
    # With no matrix product there is nothing for TF32 to round.
    assert not re.search(r"[x<]f64>|callback|stablehlo\.(dot|convolution)", text)


def test_sketches_lower_with_full_precision():
    arrays = np.zeros((2, 16, 32), np.uint8), np.array([9, 16]), np.ones((32, 1), np.float32)
    export = jax.export.export(jax.jit(sketch, static_argnums=3), platforms=["cuda", "tpu"])
    products = re.findall(r"= stablehlo\.dot.*", export(*arrays, 8).mlir_module())
    assert {"precision = [HIGHEST, HIGHEST]" in product for product in products} == {True}


def test_the_example_learns_features_that_recognise_new_people():
    example = runpy.run_path(Path(__file__).parents[2] / "examples" / "learn_strip_features.py")
    before, after = example["main"]()
    assert before < 0.5 < 0.9 <= after
