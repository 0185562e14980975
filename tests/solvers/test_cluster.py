"""Linear methods on Dask arrays, on a real cluster of two processes."""

import numpy as np
import pytest
from scipy.special import softmax

import softlabel as sl
from softlabel.solvers.cluster import ClusterBlocks

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")


@pytest.mark.slow
def test_a_cluster_matches_one_machine_even_when_a_worker_stops(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 6)) * 3 + 10
    y, weights = softmax(X @ rng.normal(size=(6, 4)) / 5, axis=1), rng.uniform(0, 2, 1200)
    expected = sl.SA_BFGS(5.0).fit(X, y, weights).predict_proba(X)
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, processes=True, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        spread = da.from_array(X, chunks=(300, 4)), da.from_array(y, chunks=(500, 2))
        model = sl.SA_BFGS(5.0).fit(*spread, weights)
        np.testing.assert_allclose(model.predict_proba(spread[0]), expected, atol=1e-7)

        total, passes = ClusterBlocks.total, []

        def total_with_a_loss(blocks, *arguments):
            passes.append(len(client.nthreads()))
            if len(passes) == 6:
                holder = next(iter(client.who_has(blocks.partitions[0]).values()))[0]
                (victim,) = (w for w in cluster.workers.values() if w.worker_address == holder)
                cluster.sync(victim.close)  # without handing its data over
            return total(blocks, *arguments)

        monkeypatch.setattr(ClusterBlocks, "total", total_with_a_loss)
        survivor = sl.SA_BFGS(5.0).fit(*spread, weights)
    assert (passes[0], passes[-1]) == (2, 1)
    # Rows that travel may land at odd addresses. NumPy copies those in another order before a
    # product, for which BLAS may have another kernel, so the last digits can differ.
    np.testing.assert_allclose(survivor.coef_, model.coef_, rtol=0, atol=1e-10)


def test_hard_labels_other_losses_and_refusals(soft_data):
    X, y = soft_data
    spread, labels = da.from_array(X, chunks=50), np.array(list("abcd"))[y.argmax(axis=1)]
    model = sl.SA_BFGS(1.0).fit(spread, da.from_array(labels, chunks=70))
    np.testing.assert_array_equal(model.predict(X), sl.SA_BFGS(1.0).fit(X, labels).predict(X))
    here, there = (sl.LDL_HR(1.0).fit(features, y).score(X, y) for features in (X, spread))
    assert there == pytest.approx(here, abs=0.01)
    with pytest.raises(sl.InputError, match="NaN"):
        sl.SA_BFGS().fit(spread * np.nan, y)
    with pytest.raises(sl.InputError, match="120 rows"):
        sl.SA_BFGS().fit(spread, y[1:])
    for other in (sl.LDL_LDML(), sl.LDL_SCL(), sl.LDL_SVR()):
        with pytest.raises(sl.InputError, match="one machine"):
            other.fit(spread, y)
