"""The figures of docs/benchmarks.md. Run one suite with `tools/run python -m benchmarks NAME`."""

from spectral_slam_ros.threads import use_one_thread

use_one_thread()
