import pytest

from spectral_slam_ros import InputError, SlamSettings, SourceSettings


def test_integers_stand_for_floats_and_text():
    assert SlamSettings(tag_height=2, tag_offset=[1, 0]) == SlamSettings(
        tag_height=2.0, tag_offset=(1.0, 0.0)
    )
    assert SourceSettings(tag=7).tag == "7"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("scale_from", "gps"),
        ("tag_height", "high"),
        ("tag_height", float("nan")),
        ("tag_offset", 1.0),
        ("tag_offset", [1.0]),
        ("beacon_heights", ["A1"]),
    ],
)
def test_a_bad_value_names_its_setting(name, value):
    with pytest.raises(InputError, match=name):
        SlamSettings(**{name: value})
