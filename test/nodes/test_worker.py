import os
import time
from functools import partial

from spectral_slam_ros.nodes.worker import Worker


def result_of(worker, job):
    deadline = time.monotonic() + 30
    while not worker.idle and time.monotonic() < deadline:
        worker.poll()
    worker.submit(job)
    while (result := worker.poll()) is None and time.monotonic() < deadline:
        time.sleep(0.01)
    return result


def test_jobs_run_elsewhere_and_failures_are_survived():
    worker = Worker()
    try:
        assert result_of(worker, os.getpid) not in (None, os.getpid())
        assert "ZeroDivisionError" in result_of(worker, partial(divmod, 1, 0))
        assert "died" in result_of(worker, partial(os._exit, 1))
        assert result_of(worker, partial(pow, 2, 3)) == 8
    finally:
        worker.close()
