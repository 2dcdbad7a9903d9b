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
from cyclo.core.alignment import Metric
from cyclo.matching.plans import Work, plan_for
from cyclo.matching.sketches import sketch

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
    shares = {len(group.strips.sharding.device_set) for group in gallery.placed}
    return [*shares], [cyclo.distances(probe, gallery).tolist(), np.array(hits).tolist()]

print(json.dumps(results(jax.devices() if sys.argv[1:] else None)))
"""


MESHES = """
import jax, numpy as np, cyclo
from jax.sharding import AxisType, PartitionSpec as P
rng = np.random.default_rng(0)
probes = rng.normal(size=(4, 7, 8)).astype("f4")
gallery = cyclo.make_gallery([rng.normal(size=(m, 8)) for m in rng.integers(1, 9, 8)])

def table(probes, gallery):
    return jax.vmap(cyclo.distances, (0, None))(probes, gallery)

def slope(match):
    return jax.jit(jax.grad(lambda a: match(a, gallery).sum()))

def soft(a, gallery):
    return cyclo.distances(a, gallery, gamma=0.5)

def same(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)

expected, gradient = np.asarray(cyclo.distances(probes, gallery)), np.asarray(slope(soft)(probes))
with jax.set_mesh(jax.make_mesh((2, 2), ("probes", "items"), (AxisType.Auto,) * 2)):
    shared_out = dict(in_specs=(P("probes"), P("items")), out_specs=P("probes", "items"))
    same(jax.jit(jax.shard_map(table, **shared_out))(probes, gallery), expected)
    same(slope(jax.shard_map(soft, **shared_out))(probes), gradient)
with jax.set_mesh(jax.make_mesh((4,), ("x",), (AxisType.Explicit,))):
    same(cyclo.distances(probes, list(gallery)), expected)
    found = jax.jit(table)(jax.device_put(probes, P("x")), gallery)
    assert found.sharding.spec[0] == "x"
    same(found, expected)
    same(jax.jit(cyclo.distances)(probes, jax.device_put(gallery, P("x"))), expected)
    same(slope(soft)(jax.device_put(probes, P("x"))), gradient)
print("true")
"""


def start(devices, *arguments, script=SCRIPT):
    env = {**os.environ, "JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    command = [sys.executable, "-c", script, *map(str, arguments)]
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


def test_a_gallery_is_an_argument_of_shard_map_and_inside_a_mesh():
    assert outcomes(start(4, script=MESHES)) == [True]


@pytest.mark.parametrize("values", [384, 3])
def test_the_accelerators_plan_lowers_for_cuda_and_tpu(values):
    probe, gallery = (
        np.zeros((40, values), np.uint8),
        cyclo.make_gallery(np.zeros((100, 48, values), "u1")),
    )

    def match(a, gallery):
        soft = jax.grad(lambda x: cyclo.distances(x, gallery, gamma=1.0).sum())(
            a.astype(np.float32)
        )
        return cyclo.search(a, gallery, band=4, partial=True).indices, soft

    text = jax.export.export(jax.jit(match), platforms=["cuda", "tpu"])(
        probe, gallery
    ).mlir_module()
    work = Work(100, 40, 48, values, in_bytes=True, soft=False, direct=False)
    for platform, is_there in (("gpu", True), ("cpu", False)):
        plan = plan_for(work, Metric(band=4, partial=True), platform)
        assert (f"tensor<{plan.rows + 1}x{plan.lanes}xi32>" in text) == is_there
    # With no matrix product there is nothing for TF32 to round.
    assert not re.search(r"[x<]f64>|callback|stablehlo\.(dot|convolution)", text)


def test_sketches_lower_with_full_precision():
    arrays = np.zeros((2, 16, 32), np.uint8), np.array([9, 16]), np.ones((32, 1), np.float32)
    export = jax.export.export(jax.jit(sketch, static_argnums=3), platforms=["cuda", "tpu"])
    products = re.findall(r"= stablehlo\.dot.*", export(*arrays, 8).mlir_module())
    assert {"precision = [HIGHEST, HIGHEST]" in product for product in products} == {True}


def test_the_example_learns_features_that_recognise_new_people():
    example = runpy.run_path(Path(__file__).parents[2] / "examples" / "learn_strip_features.py")
    with jax.numpy_dtype_promotion("standard"):  # Adam raises a float to an integer power
        before, after = example["main"]()
    assert before < 0.5 < 0.9 <= after
