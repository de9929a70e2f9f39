"""Plaza and pyfg files."""

import numpy as np
import pytest
from helpers import needs_plaza
from scipy.io import loadmat

from spectral_slam_ros import InputError, read_log, read_truth
from spectral_slam_ros.formats import plaza

PYFG = """VERTEX_XY L0 5 6
VERTEX_SE2 10 A0 100 100 0
VERTEX_SE2 11 A1 101 100 0
VERTEX_SE2 12 A2 102 100 0
EDGE_SE2 0 A1 A2 2 0.5 0 1 0 0 1 0 1
EDGE_SE2 0 A0 A1 1 0 1.5707963267948966 1 0 0 1 0 1
EDGE_RANGE 0 A2 L0 7.5 0.1
"""


def test_pyfg_takes_odometry_from_edges_and_stamps_from_poses(tmp_path):
    path = tmp_path / "log.pyfg"
    path.write_text(PYFG)
    log = read_log(path)
    np.testing.assert_allclose(log.odometry[:, :2], [[0, 0], [1, 0], [0.5, 2]])
    assert (log.range_times.tolist(), log.ids, log.ranges.tolist()) == ([12], ("L0",), [7.5])
    assert read_truth(path).path[:, 0].tolist() == [100, 101, 102]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PYFG[:-9], "line 7.*truncated"),
        (PYFG + "VERTEX_SE2 10 B0 0 0 0\n", "several robots"),
        (PYFG + "VERTEX_SE3:QUAT 0\n", "line 8.*2-D and 3-D"),
        (PYFG.replace("7.5", "far"), "line 7"),
    ],
)
def test_bad_pyfg(tmp_path, text, cause):
    (tmp_path / "log.pyfg").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_log(tmp_path / "log.pyfg")


@needs_plaza
def test_plaza_odometry_matches_the_published_dead_reckoning():
    published = loadmat(plaza.locate("plaza2"))["DRp"]
    np.testing.assert_allclose(read_log("plaza2").odometry[:, :2], published[:, 1:3], atol=0.1)


@needs_plaza
@pytest.mark.parametrize("share", [0, 0.0001, 0.3, 0.9])
def test_a_truncated_mat_file(tmp_path, share):
    whole = plaza.locate("plaza2").read_bytes()
    (tmp_path / "cut.mat").write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(InputError, match=r"cut\.mat.*(empty|truncated)"):
        read_log(tmp_path / "cut.mat")


def test_without_the_wheel_the_name_says_how_to_get_the_data(monkeypatch):
    monkeypatch.setattr(plaza, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="pip install"):
        read_log("plaza1")
