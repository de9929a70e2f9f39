"""Background work in a process of its own. In a thread it would hold up the callbacks."""

import gc
import multiprocessing
import signal
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from spectral_slam_ros.errors import InputError


class Worker:
    """Runs one job at a time. A job that fails or dies gives a string that says why."""

    def __init__(self) -> None:
        self._start()

    @property
    def idle(self) -> bool:
        return not self._busy

    def submit(self, job: Callable[[], Any]) -> None:
        self._busy = True
        with suppress(OSError):  # a dead worker shows at the next poll
            self._pipe.send(job)

    def poll(self) -> Any | None:
        """The job's result, once, when it is ready."""
        if not self._busy or not self._pipe.poll():
            return None
        try:
            result = self._pipe.recv()
        except (EOFError, OSError):
            self.close()
            self._start()
            return "the background process died, and was started again"
        self._busy = False
        return result

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end,), daemon=True)
        self._process.start()
        far_end.close()
        self._busy = True  # until it has started up and said so: sending earlier would block


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the node, which ends this process
    with suppress(EOFError, OSError):  # the node has gone
        pipe.send(None)
        while True:
            job = pipe.recv()
            try:
                result = job()
            except InputError as error:
                result = str(error)
            except Exception as error:
                traceback.print_exc()
                result = f"the background job failed: {error!r}"
            pipe.send(result)
            gc.collect()  # a job leaves few objects, which would not prompt it, but large arrays
