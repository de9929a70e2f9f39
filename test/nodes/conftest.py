import pytest


@pytest.fixture(autouse=True)
def ros_home(tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_HOME", str(tmp_path / "ros"))


@pytest.fixture
def ros():
    from tools.harness import harness

    with harness() as opened:
        yield opened
