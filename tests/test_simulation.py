import itertools

import numpy as np
import pytest

from footage import rows_of, texture, write_frames
from wamitrack.geometry.boxes import around
from wamitrack.geometry.pixels import transform
from wamitrack.simulation import Flight, FlightPlan, Stills
from wamitrack.simulation.roads import lay_road
from wamitrack.simulation.solids import Car, Viewpoint
from wamitrack.simulation.traffic import Lane
from wamitrack.simulation.world import World

PLAN = FlightPlan(width=200, height=160, frames=6, gsd=0.6, hardship=0)


def test_a_frame_depends_on_the_seed_and_not_on_what_was_shot_before():
    flight = Flight(PLAN, 3)
    later = [flight.render(index).image for index in (5, 0, 2)][-1]
    np.testing.assert_array_equal(later, Flight(PLAN, 3).render(2).image)
    assert (later != Flight(PLAN, 4).render(2).image).mean() > 0.5


@pytest.mark.parametrize("seed", [0, 2, 3])  # flights with traffic in view
def test_labels_lie_on_the_vehicles(seed):
    shot, deserted = Flight(PLAN, seed).render(2), Flight(PLAN, seed)
    deserted.lanes = []
    change = np.abs(shot.image.astype(int) - deserted.render(2).image)
    x, y = np.rint(shot.vehicles.xy[shot.vehicles.moving & ~shot.vehicles.doubtful]).astype(int).T
    assert len(x) >= 5
    assert np.median(change[y, x]) > 4
    assert np.median(change) <= 1


def test_the_moving_flag_says_which_vehicles_move_over_the_ground():
    steps = {True: [], False: []}
    for seed in range(4):
        flight = Flight(FlightPlan(200, 160, 6, 0.6, fps=10, hardship=0), seed)
        a, b = flight.render(1), flight.render(2)
        _, here, there = np.intersect1d(a.vehicles.ids, b.vehicles.ids, return_indices=True)
        carried = transform(b.pose @ np.linalg.inv(a.pose), a.vehicles.xy[here])
        for moving, step in zip(
            a.vehicles.moving[here], np.linalg.norm(b.vehicles.xy[there] - carried, axis=1), strict=True
        ):
            steps[bool(moving)].append(step * 0.6 * 10)
    assert min(steps[True]) > 0.5
    assert max(steps[False]) < 1.5


def test_a_queue_stops_and_starts_and_nobody_collides():
    world = World(FlightPlan(200, 200, frames=120, fps=2), np.random.default_rng(1))
    lane = Lane(world, lay_road(world).middle, top_speed=10, headway=1.0, stops=True)
    speeds = []
    for seconds in range(60):
        seen = lane.vehicles_at(seconds, world.blank(0.3))
        speeds += [vehicle.metres_per_second for vehicle in seen]
        for ahead, behind in itertools.pairwise(seen):
            assert (
                np.linalg.norm(ahead.xy - behind.xy) / world.px_per_metre
                > (ahead.metres + behind.metres) / 2 - 1
            )
    assert min(speeds) == 0
    assert max(speeds) > 9


def test_stills_become_the_ground(tmp_path):
    stills = Stills([write_frames(tmp_path, [texture(90, 70)])])
    flights = [Flight(PLAN, seed, stills) for seed in range(4)]
    assert min(flight.render(0).fully_labelled.mean() for flight in flights) < 0.6
    assert Flight(PLAN, 0).render(0).fully_labelled.all()


@pytest.mark.parametrize("seed", range(5))
def test_a_pasted_car_fills_its_box(seed):
    rng, canvas = np.random.default_rng(seed), np.full((90, 90, 3), (255, 0, 255), np.uint8)
    car = Car.sample(rng)
    shadowless = Car(**vars(car) | {"shade": 0})
    shadowless.render(Viewpoint(rng.uniform(0, 6), rng.uniform(0.2, 1.5))).paste(
        canvas, around(np.array([40, 50]), np.array([44, 30]))
    )
    y, x = np.nonzero(np.abs(canvas.astype(int) - (255, 0, 255)).sum(axis=2) > 120)
    np.testing.assert_allclose([x.min(), y.min(), x.max() + 1, y.max() + 1], [18, 35, 62, 65], atol=2)


def test_simulate_writes_splits_of_different_flights(traffic_data):
    folders = sorted(path.parent for path in traffic_data.glob("*/*/truth.csv"))
    assert [folder.parent.name for folder in folders] == ["test", "train", "train", "val"]
    assert len({(folder / "frames/000001.png").read_bytes() for folder in folders}) == 4
    assert list(rows_of(folders[0] / "truth.csv")[0]) == [
        "frame",
        "id",
        "x",
        "y",
        "moving",
        "length",
        "width",
        "angle",
    ]


def test_simulate_leaves_a_folder_with_files_alone(refused, tmp_path):
    (tmp_path / "mine.txt").write_text("precious")
    assert "not empty" in refused("simulate", "--out", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


def test_simulate_fills_the_working_directory_if_it_is_empty(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("simulate", "--out=.", "--width=64", "--height=64", "--frames=2")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["frames", "sequence.json", "truth.csv"]
