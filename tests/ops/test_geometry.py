import numpy as np
import pytest

from posetk.ops import compute_normals, interpolate_table


def test_normal_of_down_is_right_with_the_same_dtype():
    normals = compute_normals(np.array([[0, 2], [3, 0]], np.float32))
    assert normals.tolist() == [[2, 0], [0, -3]]
    assert normals.dtype == np.float32


@pytest.mark.parametrize(("position", "expected"), [(-5, [0, 10]), (2, [3, 25]), (9, [4, 30])])
def test_table_is_interpolated_and_clamped(position, expected):
    table = np.array([[0.0, 10], [2, 20], [4, 30]])
    assert interpolate_table(position, [0, 1, 3], table).tolist() == expected
