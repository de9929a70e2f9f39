import pytest

from spectral_slam_ros import BeaconMap, InputError, load_map, save_map
from spectral_slam_ros.formats.map_store import MapStore
from spectral_slam_ros.slam.data.beacon_map import Beacon


def test_a_solved_map_survives(tmp_path, solved):
    save_map(tmp_path / "map.yaml", solved.map)
    assert load_map(tmp_path / "map.yaml") == solved.map


def test_a_typed_map_needs_only_positions(tmp_path):
    (tmp_path / "map.yaml").write_text(
        "format: 1\nbeacons:\n  007: {x: 1, y: 2}\n  no: {X: 3, Y: 4, Z: 5}\n"
    )
    assert load_map(tmp_path / "map.yaml").beacons == {"007": Beacon(1, 2), "no": Beacon(3, 4, 5)}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("format: 2\nbeacons: {}", "format 1"),
        ("format: 1\nbeacons: {a: {x: 1}}", "beacon a: y"),
        ("format: 1\nbeacons:\n  a: {x: 1, y: 2}\n  a: {x: 3, y: 4}", "line 4: a is listed twice"),
        (
            "format: 1\ncalibration: {range_scale: 1,07}\nbeacons: {a: {x: 1, y: 2}}",
            "decimal commas",
        ),
        ("beacons: {a: {x: 1, y: 2}}", "`format: 1` is missing"),
        ("beacon,x,y\na,1,2", "survey"),
        ("format: 1\nbeacons: {a: {x: 1,5, y: 2}}", "decimal commas"),
        ("format: 1\nbeacons: {a: {x: 1, y: 2, covariance: [[1, 5], [5, 1]]}}", "covariance"),
        ("format: 1\nbeacon_count: 2\nbeacons: {a: {x: 1, y: 2}}", "truncated"),
        ("format: 1\nbeacons: {a: {x: 1", "line 2"),
        ("!!python/object/apply:os.getcwd []", "mapping"),
    ],
)
def test_bad_maps(tmp_path, text, cause):
    (tmp_path / "map.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_map(tmp_path / "map.yaml")


def test_a_failed_save_leaves_the_old_file(tmp_path, solved, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    save_map(tmp_path / "map.yaml", solved.map)
    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(InputError, match="No space"):
        save_map(tmp_path / "map.yaml", BeaconMap({"a": Beacon(1, 2)}))
    assert load_map(tmp_path / "map.yaml") == solved.map
    assert len(list(tmp_path.iterdir())) == 1


def test_a_store_replaces_only_the_map_that_it_grew_from(tmp_path):
    old, grown, other = (BeaconMap({"a": Beacon(x, 0)}) for x in (1, 2, 3))
    save_map(tmp_path / "site.yaml", old)
    store = MapStore(str(tmp_path / "site.yaml"))
    assert store.load(required=False) == old
    store.save(grown)
    store.save(grown)
    store.disown()
    store.save(other)
    saved = {path.name: load_map(path) for path in tmp_path.iterdir()}
    assert saved == {"site.yaml": grown, "site.yaml.bak": old, "site-2.yaml": other}
