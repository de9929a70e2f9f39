import pytest


@pytest.fixture
def ros(tmp_path, monkeypatch):
    from tools.harness import harness

    monkeypatch.setenv("ROS_HOME", str(tmp_path / "ros"))
    with harness() as opened:
        yield opened
