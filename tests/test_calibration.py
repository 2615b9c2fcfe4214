"""The scale and the frame spacing, where they are not stated or are wrong."""

from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footage import read_frames, rows_of, texture, write_frames, write_video
from wamitrack import Detector, Tracker, open_sequence
from wamitrack.data.labels import read_points
from wamitrack.data.resolution import Resolution
from wamitrack.data.results.detections import as_table
from wamitrack.data.sequences.facts import FACTS_FILE
from wamitrack.detection.calibration import probes, samples
from wamitrack.detection.calibration.pace import belies_fps, spacing_by_pace
from wamitrack.detection.calibration.scale import BLUR_PX, measure_gsd
from wamitrack.evaluation.metrics.tables import Rules, score_detections
from wamitrack.preprocessing.frames import working_scale
from wamitrack.simulation import Flight, FlightPlan
from wamitrack.simulation.writing import write_flight


def unstated(folder, plan, seed):
    write_flight(Flight(plan, seed), folder)
    (folder / FACTS_FILE).unlink()
    return folder


@pytest.fixture(scope="module")
def fine(tmp_path_factory):
    return unstated(tmp_path_factory.mktemp("fine"), FlightPlan(480, 360, 7, 0.3, 2, 10, 0.2), 4)


@pytest.fixture(scope="module")
def fast(tmp_path_factory):
    return unstated(tmp_path_factory.mktemp("fast"), FlightPlan(128, 96, 54, 1, 30, 5, 0.2), 5)


@pytest.fixture(scope="module")
def detector():
    return Detector.load(device="cpu")


def f1(results, folder, radius):
    return score_detections(as_table(results), read_points(folder / "truth.csv"), Rules(radius)).f1


def assert_same(ours, theirs):
    for found, other in zip(ours, theirs, strict=True):
        assert found.frame == other.frame
        np.testing.assert_array_equal(found.xy, other.xy)


@pytest.mark.parametrize("step", [1, 5, 20])
def test_a_cars_step_is_measured_even_in_a_queue_of_others(step):
    middle = probes.LONGEST_STEP_PX + probes.CAR_REACH_PX
    ground = texture(200, 2 * middle + 1).astype(np.float32) / 8
    frames = np.stack([ground] * 5)
    for n, frame in enumerate(frames):
        for start, paint in ((-13, 60), (0, 200), (11, 120)):
            left = 97 + start + step * (n - 2)
            frame[middle - 1 : middle + 2, left : left + 6] = paint
    clip = np.ascontiguousarray(frames[:, :, 100 - middle : 101 + middle])
    assert probes.step(clip) == step
    assert np.isnan(probes.step(np.random.default_rng(0).random(clip.shape, np.float32)))


@given(st.floats(np.log(0.015), np.log(0.3)))
def test_the_scale_is_found_though_lengths_are_drawn_to_the_usual_and_some_are_of_lorries(log_gsd):
    gsd, usual_px = np.exp(log_gsd), 7.5

    def probe(scale, spacing):
        true_px = np.array([4.2, 4.4, 4.5, 4.5, 4.6, 4.7, 12]) / gsd * scale
        weight = np.exp(-2 * np.log(true_px / usual_px) ** 2)
        said_px = true_px**0.6 * usual_px**0.4 + BLUR_PX
        return probes.Probe(weight, said_px / scale, np.ones(7), np.zeros(1))

    model = SimpleNamespace(scale_for=lambda gsd: working_scale(gsd, 0.8, 0.3))
    prober = SimpleNamespace(model=model, probe=probe, least_gsd=0)
    assert measure_gsd(prober, 1) == pytest.approx(gsd, rel=0.08)


def test_a_few_chance_matches_in_neighbouring_frames_do_not_settle_the_spacing():
    def prober(vehicles):
        fast = probes.Probe(np.full(vehicles, 0.15), np.ones(vehicles), np.full(vehicles, 20.0), np.zeros(1))
        return SimpleNamespace(model=SimpleNamespace(scale_for=lambda gsd: 0.3), probe=lambda *_: fast)

    assert [spacing_by_pace(prober(vehicles), 0.2, 1) for vehicles in (3, 30)] == [None, 1]


def test_the_spacing_widens_with_the_share_of_traffic_that_only_a_wider_one_shows():
    def chosen(at_12):
        def probe(scale, spacing):
            count = {4: 10, 12: at_12}[spacing]
            return probes.Probe(np.full(count, 0.1), np.ones(count), np.full(count, 0.9), np.zeros(1))

        return spacing_by_pace(
            SimpleNamespace(model=SimpleNamespace(scale_for=lambda gsd: 1), probe=probe), 1, 12
        )

    assert [chosen(vehicles) for vehicles in (10, 11, 13, 15)] == [5, 5, 9, 12]


@pytest.mark.parametrize(
    ("paces", "traffic_at_spacing", "belied"),
    [([200, 0, 0, 0], 0, False), ([200], 12, False), ([200], 0, True), ([200] * 3, 12, True)],
)
def test_one_chance_match_does_not_set_a_videos_rate_aside(paces, traffic_at_spacing, belied):
    def probe(scale, spacing):
        found = np.array(paces if spacing == 1 else [4] * traffic_at_spacing, float)
        return probes.Probe(np.full(len(found), 0.7), np.ones(len(found)), found, np.zeros(1))

    prober = SimpleNamespace(model=SimpleNamespace(scale_for=lambda gsd: 0.1), probe=probe)
    assert belies_fps(prober, 0.06, 30, 12) == belied


def test_the_scale_of_costly_video_is_measured_on_its_first_few_frames(detector, tmp_path, monkeypatch):
    monkeypatch.setattr(samples, "COSTLY_FRAME_PX", 100**2)
    flight = Flight(FlightPlan(480, 360, 7, 0.3, 7.5, 10, 0.2), 4)
    images = [flight.render(index).image for index in range(7)]
    sequence, read = open_sequence(write_frames(tmp_path, images + images[::-1] * 4), fps=7.5), []
    store = type(sequence.store)
    monkeypatch.setattr(
        store, "read", lambda *given, _read=store.read: read.append(given[1]) or _read(*given)
    )
    assert detector.for_sequence(sequence).calibration.apparent_gsd == pytest.approx(0.3, rel=0.35)
    assert read == [0, 1, 2, 3, 4]


def test_fine_footage_is_shrunk_and_found_as_well_as_with_its_gsd(detector, fine):
    unaided = detector.for_sequence(open_sequence(fine))
    assert unaided.calibration.apparent_gsd == pytest.approx(0.3, rel=0.2)
    assert unaided.spacing == 1
    aided = f1(detector.detect(open_sequence(fine, 0.3, 2)), fine, 15)
    assert f1(unaided.detect(open_sequence(fine)), fine, 15) > aided - 0.07


@pytest.mark.parametrize(("gsd", "scale"), [(0.15, 0.25), (0.4, 0.5), (np.float32(0.6), 0.75)])
def test_a_stated_scale_is_believed(detector, fine, gsd, scale):
    settled = detector.for_sequence(open_sequence(fine, gsd, np.int64(2)))
    assert (settled.scale, settled.choice) == (pytest.approx(scale), "")
    assert Detector.load(gsd=gsd, fps=np.int64(2)).scale == settled.scale


def test_the_resolution_says_where_the_scale_and_the_rate_came_from(detector, fine, flight, tmp_path):
    def sources(detector, *arguments):
        resolution = detector.for_sequence(open_sequence(*arguments)).resolution
        return resolution.gsd_source, resolution.fps_source

    assert sources(detector, fine) == ("measured", "assumed")
    assert sources(detector, flight, 0.8) == ("user", "sequence file")
    video = write_video(tmp_path / "a.mp4", read_frames(flight), 2)
    assert sources(Detector.load(gsd=0.8), video) == ("user", "footage")


def test_wide_area_footage_is_read_exactly_as_if_its_scale_and_rate_were_stated(detector, flight, tmp_path):
    bare = open_sequence(write_frames(tmp_path, read_frames(flight)))
    assert_same(detector.detect(bare), detector.detect(open_sequence(flight)))


def test_footage_too_short_for_any_spacing_but_one_is_not_probed_for_it(
    detector, fast, tmp_path, monkeypatch
):
    spacings, probe = set(), probes.Prober.probe
    monkeypatch.setattr(probes.Prober, "probe", lambda *given: spacings.add(given[2]) or probe(*given))
    folder = write_frames(tmp_path, read_frames(fast)[:8])
    assert (detector.for_sequence(open_sequence(folder, 1)).spacing, spacings) == (1, set())
    assert (detector.for_sequence(open_sequence(folder)).spacing, spacings) == (1, {1})


def test_fast_frames_are_spaced_out_and_the_command_says_so(cli, detector, fast, tmp_path):
    said = cli("detect", fast, "--gsd=1", "--out", tmp_path / "found.csv").err
    assert 4 <= int(said.split("no --fps: comparing frames ")[1].split()[0]) <= 24
    unaided = score_detections(read_points(tmp_path / "found.csv"), read_points(fast / "truth.csv"), Rules(5))
    assert unaided.f1 > f1(detector.detect(open_sequence(fast, 1, 30)), fast, 5) - 0.07


@pytest.mark.parametrize(("name", "part"), [("fine", "6:7"), ("fast", "52:53")])
def test_pushing_and_any_range_give_what_detect_gives(request, detector, name, part):
    folder, results, lag = request.getfixturevalue(name), [], detector.lag
    whole = list(detector.detect(open_sequence(folder)))
    for count, image in enumerate(read_frames(folder), 1):
        results += detector.push(image)
        assert len(results) >= count - min(lag, detector.lag)
    assert_same(results + detector.flush(), whole)
    assert detector.calibration is None
    some = open_sequence(folder, frames=part)
    assert_same(detector.detect(some), [found for found in whole if found.frame in some.numbers])


def test_a_users_threshold_does_not_change_the_choice(detector, fine):
    chosen = {
        Detector.load(threshold=at).for_sequence(open_sequence(fine)).calibration for at in (0.05, 0.95)
    }
    assert chosen == {detector.for_sequence(open_sequence(fine)).calibration}


@pytest.mark.parametrize("opening", ["black", "title"])
def test_the_scale_is_found_after_a_black_start_or_a_title(detector, fine, tmp_path, opening):
    images = read_frames(fine)
    card = np.full_like(images[0], 16)
    if opening == "title":
        cv2.putText(card, "Flight 7", (40, 200), cv2.FONT_HERSHEY_SIMPLEX, 3, 235, 9)
    images = [card] * 12 + images
    recorded = detector.for_sequence(open_sequence(write_frames(tmp_path, images), fps=2))
    pushed = Detector(detector.model, Resolution.of(fps=2))
    results = [found for image in images for found in pushed.push(image)]
    assert pushed.calibration.apparent_gsd == pytest.approx(0.3, rel=0.2)
    assert recorded.calibration.apparent_gsd == pytest.approx(0.3, rel=0.2)
    assert [found.frame for found in results + pushed.flush()] == list(range(1, 20))


def deserted(width, height, frames):
    ground, rng = texture(width, height), np.random.default_rng(0)
    return [cv2.add(ground, rng.integers(0, 12, ground.shape, np.uint8)) for _ in range(frames)]


def test_the_scale_is_found_in_footage_that_opens_on_empty_ground(detector, fine, tmp_path):
    sequence = open_sequence(write_frames(tmp_path, deserted(480, 360, 7) + read_frames(fine)), fps=2)
    calibration = detector.for_sequence(sequence).calibration
    assert (calibration.apparent_gsd, calibration.measured_at) == (pytest.approx(0.3, rel=0.2), 10)


def test_only_parts_of_a_large_frame_are_searched_and_no_frame_is_read_twice(detector, fine, monkeypatch):
    monkeypatch.setattr(samples, "LARGEST_WHOLE_PX", 400**2)
    monkeypatch.setattr(samples, "PART_PX", 200)
    sequence, read, sizes = open_sequence(fine, fps=2), [], set()
    store, register = type(sequence.store), probes.register
    monkeypatch.setattr(
        store, "read", lambda *given, _read=store.read: read.append(given[1]) or _read(*given)
    )
    monkeypatch.setattr(probes, "register", lambda *given: sizes.add(given[0].size) or register(*given))
    settled = detector.for_sequence(sequence)
    assert settled.calibration.apparent_gsd == pytest.approx(0.3, rel=0.25) and max(sizes) == (200, 200)
    assert len(list(settled.detect(sequence))) == 7
    assert sorted(read) == list(range(7))


def test_a_model_with_no_sizes_has_its_scale_measured_by_the_shipped_one(detector, fine):
    cascade = replace(detector.model.cascade, knows_sizes=False)
    older = Detector(replace(detector.model, cascade=cascade, detail_gsd=None, is_shipped=False))
    ours, theirs = (each.for_sequence(open_sequence(fine, fps=2)) for each in (detector, older))
    assert theirs.calibration.apparent_gsd == ours.calibration.apparent_gsd
    assert theirs.scale == pytest.approx(ours.calibration.apparent_gsd / 0.8)


def test_without_vehicles_the_command_asks_for_the_scale_and_still_runs(cli, tmp_path):
    said = cli(
        "detect", write_frames(tmp_path / "in", deserted(160, 160, 5)), "--out", tmp_path / "found.csv"
    ).err
    assert "give --gsd" in said and "0 detections in 5 frames" in said


def test_without_traffic_nothing_is_guessed_and_few_bytes_are_held(detector, monkeypatch, caplog):
    monkeypatch.setattr(samples, "MOST_HELD_BYTES", 9 * 160**2)
    results = [found for image in deserted(160, 160, 10) for found in detector.push(image)]
    chosen = detector.calibration
    assert (chosen.scale, chosen.spacing, chosen.apparent_gsd) == (1, 1, None)
    assert "give gsd" in caplog.text
    assert sum(map(len, results + detector.flush())) == 0


def test_a_videos_rate_is_set_aside_only_if_the_traffic_belies_it(cli, detector, flight, fast, tmp_path):
    slow = write_video(tmp_path / "slow.mp4", read_frames(flight), 25, crf="10")
    said = cli("track", slow, "--gsd=0.8", "--out", tmp_path / "tracks.csv").err
    assert "too fast for the video's 25 fps" in said
    rows = rows_of(tmp_path / "tracks.csv")
    assert len(rows) > 50
    assert "speed_m_per_frame" in rows[0]
    assert not rows[0]["time"]
    assert detector.for_sequence(open_sequence(slow, 0.8, 25)).spacing == 10
    true = write_video(tmp_path / "true.mp4", read_frames(fast)[:12], 30, crf="10")
    assert detector.for_sequence(open_sequence(true, 1)).spacing == 12


def test_a_measured_scale_guides_tracks_but_gives_no_metres(fine):
    tracker = Tracker()
    pushed = [tracks for image in read_frames(fine) for tracks in tracker.push(image)] + tracker.flush()
    for live, recorded in zip(pushed, Tracker().track(open_sequence(fine)), strict=True):
        np.testing.assert_allclose(live.xy, recorded.xy, atol=0.01)  # their poses differ a little
    assert Tracker().for_sequence(open_sequence(fine)).speed_unit == "px_per_frame"
    before, after = pushed[3:5]
    _, ours, theirs = np.intersect1d(before.ids, after.ids, return_indices=True)
    steps = np.linalg.norm(after.ground[theirs] - before.ground[ours], axis=1)
    assert np.median(before.speed[ours] / steps) == pytest.approx(1, abs=0.15)
