import numpy as np
import pytest

from plant.base.roots import smooth_root


def test_a_smooth_root_is_found_or_else_the_nearer_end():
    squares = np.array([-1.0, 0.01, 2.0, 8.9, 10.0])
    found = smooth_root(lambda x: x**2 - squares, np.zeros(5), np.full(5, 3.0))
    assert found == pytest.approx([0, 0.1, 2**0.5, 8.9**0.5, 3], abs=1e-10)
