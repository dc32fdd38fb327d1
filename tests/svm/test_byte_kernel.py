"""The integer kernel, and the float one that stands in for it."""

import runpy

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

from idxkit.svm import byte_kernel
from idxkit.svm.kernel import Kernel
from tests.helpers import ROOT, noise
from tests.svm.optimum import assert_same_optimum


@pytest.mark.parametrize("divisor", [1, 255, 256])
@pytest.mark.parametrize("integers", [True, False])
def test_pixels_through_either_kernel(own_solver, drawn, monkeypatch, divisor, integers):
    monkeypatch.setattr(byte_kernel, "WORTHWHILE", 0 if integers else np.inf)
    x = drawn.images.reshape(1500, -1)[:600]
    model = assert_same_optimum(x / divisor if divisor > 1 else x, drawn.labels[:600] % 3)
    np.testing.assert_allclose(model.support_vectors_, x[model.support_] / divisor)
    off_grid = x[:9] / divisor * 0.999
    np.testing.assert_allclose(model.decision_function(off_grid), model.decision_function(x[:9] / divisor), atol=0.02)


def test_the_integer_kernel_is_exact_where_it_is_used():
    x = np.vstack([noise(70, 301), np.full((1, 301), 255, np.uint8)])
    kernel = byte_kernel.ByteKernel(1e-7, np.ones(301, bool))
    if not byte_kernel.is_exact_here():
        kernel = Kernel(1e-7, x.mean(axis=0), np.float32)
    rows = kernel.embed(x)
    values = kernel.block(rows, kernel.columns(rows), np.empty((71, 71), np.float32))
    np.testing.assert_allclose(values, rbf_kernel(x.astype(float), gamma=1e-7), atol=1e-6)


def test_the_shipped_graph_is_what_its_script_makes():
    pytest.importorskip("onnx")
    graph = runpy.run_path(str(ROOT / "tools" / "make_kernel_graph.py"))["kernel_graph"]()
    assert byte_kernel.GRAPH.read_bytes() == graph.SerializeToString()
    assert (graph.ir_version, [opset.version for opset in graph.opset_import]) == (8, [17, 1])
