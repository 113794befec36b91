"""Each view holds what it is meant to."""

import numpy as np
import pytest

import twin
from twin.api.scene import subject_of
from viz.pictures.camera import cameras, find


@pytest.fixture(scope="module")
def subject():
    return subject_of(twin.load_site("pod", {"buildings": ["A", "B"]}))


def centres(subject, kind, buildings):
    bodies = [body for name, body in subject.bodies.items() if subject.places[name][0] == kind]
    found = np.array([batch.centre[copy] for batch, copy in bodies])
    return (found + subject.origins[buildings][:, None]).reshape(-1, 3)


@pytest.mark.parametrize("size", [(1600, 700), (400, 900)])
@pytest.mark.parametrize(
    ("view", "at", "kinds", "buildings"),
    [
        ("site", None, ("rack", "chiller", "tank", "generator"), [0, 1]),
        ("site", "B", ("rack", "chiller", "tank", "generator"), [1]),
        ("hall", None, ("rack", "cdu"), [0]),
        ("plan", "B", ("rack", "cdu"), [1]),
    ],
)
def test_every_frame_holds_all_of_it(subject, view, at, kinds, buildings, size):
    points = np.vstack([centres(subject, kind, buildings) for kind in kinds])
    for camera in cameras(view, find(at, view, subject), subject, size, 5):
        pixels = camera.project(points) / size
        assert ((pixels > 0) & (pixels < 1)).all()
        assert np.ptp(pixels, axis=0).max() > 0.2  # and not as a speck


@pytest.mark.parametrize("view", ["site", "plan", "aisle"])
@pytest.mark.parametrize("at", ["B023", "B023.rack", "B023.rack.inlet_temp"])
def test_a_named_rack_is_in_the_middle(subject, view, at):
    (camera,) = cameras(view, find(at, view, subject), subject, (1600, 700), 1)
    pixels = camera.project(centres(subject, "rack", [0, 1])) / camera.size
    assert abs(pixels[14 + 7 + 2] - 0.5).max() < 0.12


def test_one_who_stands_in_an_aisle_is_inside_nothing(subject):
    solid = [batch for batch in subject.batches if batch.layer != "ground"]
    centre, size = (np.vstack([getattr(b, name) for b in solid]) for name in ("centre", "size"))
    for at in (None, "A02", "A011", "A027", "A01.cdu01", "A02.network"):
        for camera in cameras("aisle", find(at, "aisle", subject), subject, (1600, 700), 5):
            assert (abs(camera.eye - centre) > size / 2 + 0.1).any(axis=1).all(), at
