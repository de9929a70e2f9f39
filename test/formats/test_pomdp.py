import numpy as np
import pytest
from helpers import TIGER, parsed

from spectral_slam_ros import InputError

HEAD = "discount: 0.9\nvalues: reward\nstates: a b c\nactions: 2\nobservations: x y\n"
REST = "T: * identity\nO: * uniform\n"


@pytest.mark.parametrize(
    ("line", "start"),
    [
        ("", [1, 1, 1]),
        ("start: uniform", [1, 1, 1]),
        ("start:\n0.5 0 0.5", [1, 0, 1]),
        ("start: b", [0, 1, 0]),
        ("start: 2", [0, 0, 1]),
        ("start include: a 2", [1, 0, 1]),
        ("start exclude : a", [0, 1, 1]),
    ],
)
def test_start_forms(tmp_path, line, start):
    np.testing.assert_allclose(
        parsed(tmp_path, f"{HEAD}{line}\n{REST}").start, np.divide(start, sum(start))
    )


def test_entries_rows_matrices_and_wildcards(tmp_path):
    text = HEAD.replace("reward", "cost") + (
        "start: b\nT: 0\n0 1 0  0 0 1\n1 0 0 # a cycle\nT : 1 : * uniform\nT:1:c reset\n"
        "T: 1 : a : * 0\nT: 1 : a : a 1e0\nO: * : * : x 1\nO: 1 : b\n.25 .75\n"
        "R: * : * : * : * 1\nR: 0 : a\n0 0 5 7 0 0\nR: 1 : c : b\n4 8\nR: 1 : a : * : x -2\n"
    )
    pomdp = parsed(tmp_path, text)
    np.testing.assert_allclose(
        pomdp.transitions, [np.roll(np.eye(3), 1, 1), [[1, 0, 0], [1 / 3] * 3, [0, 1, 0]]]
    )
    np.testing.assert_allclose(pomdp.model().linear.rewards, [[-5, -1, -1], [2, -1, -7]])


def test_names_may_look_like_keywords(tmp_path):
    text = "discount: 0.9\nstates: L R\nactions: T O\nobservations: 1\n"
    text += "T: * identity\nO: * uniform\nR: T : R : * : * 3\nR:O:L:R:* 1"
    np.testing.assert_allclose(parsed(tmp_path, text).model().linear.rewards, [[0, 3], [0, 0]])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("T: listen identity", "T: look identity", "line 6: 'look' is none of the 3 actions"),
        ("0.15 0.85", "0.15", "line 10: expected 4 numbers, and found 3"),
        ("0.15 0.85", "0.15 0.6", "line 10: O: listen : right sums to 0.75"),
        ("0.15 0.85", "-0.15 1.15", "line 10: probabilities"),
        ("-1\n", "much\n", "line 13: 'much' is not a number"),
        ("T: open-left uniform\n", "", "T: open-left : left is never given"),
        ("discount: 0.95", "discount: 2", "line 1: the discount"),
        ("discount: 0.95", "", "discount is missing"),
        ("discount", "hello\ndiscount", "line 1: 'hello'"),
        ("states: left right", "states: 900000", "line 6: .*limit"),
        ("states: left right\n", "", "line 5: the states are not declared"),
    ],
)
def test_a_bad_file_gets_its_line_and_cause(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=cause):
        parsed(tmp_path, TIGER.replace(old, new))


def test_a_detached_sign_and_a_colon_on_the_next_line(tmp_path):
    loose = (
        TIGER.replace("* -1\n", "* - 1\n").replace("states:", "states\n:").replace("O:", "O\n :")
    )
    expected = parsed(tmp_path).model().linear
    found = parsed(tmp_path, loose).model().linear
    np.testing.assert_array_equal(found.rewards, expected.rewards)
    np.testing.assert_array_equal(found.operators, expected.operators)


def test_too_many_states_are_refused_before_allocating(tmp_path):
    with pytest.raises(InputError, match="1 x 11000 x 11000"):
        parsed(tmp_path, "discount: 0.9\nstates: 11000\nactions: 1\nobservations: 1\nT: * identity")
