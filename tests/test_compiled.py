import os
import subprocess
import sys
import threading

import numba
import pytest
from threadpoolctl import threadpool_limits

from softlabel._compiled import kernel
from softlabel._progress import track
from softlabel._threads import available_threads, in_threads

FIT = (
    "import numpy as np, softlabel as sl; X = np.arange(40.0).reshape(20, 2);"
    "[sl.make(name).fit(X, X[:, 0] > 9) for name in ('sa-bfgs', 'ldl-hr', 'ldl-ldml')]"
)


@pytest.mark.slow
def test_a_later_process_compiles_nothing():
    subprocess.run([sys.executable, "-c", FIT], check=True)
    environment = os.environ | {"NUMBA_DEBUG_CACHE": "1"}
    log = subprocess.check_output([sys.executable, "-c", FIT], env=environment, text=True)
    assert "data loaded" in log
    assert "saved" not in log


def test_kernels_run_where_no_cache_can_be_written(monkeypatch):
    def unwritable(self):
        raise PermissionError("read-only")

    for locator in numba.core.caching.CacheImpl._locator_classes:
        monkeypatch.setattr(locator, "ensure_cache_path", unwritable)

    def double(x):
        return 2 * x

    assert kernel(double)(21) == 42


def test_ctrl_c_also_stops_the_work_in_other_threads():
    running, stopped = threading.Event(), threading.Event()

    def work(item):
        if item == 0:
            running.wait(30)
            raise KeyboardInterrupt
        try:
            with track("work") as advance:
                running.set()
                while not stopped.wait(0.001):
                    advance()
        finally:
            stopped.set()

    with threadpool_limits(2):
        if available_threads() < 2:
            pytest.skip("needs two threads")
        with pytest.raises(KeyboardInterrupt):
            list(in_threads(work, [0, 1]))
        assert stopped.wait(30)
        assert available_threads() == 2
