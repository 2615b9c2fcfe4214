import json
import re
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import cv2
import numpy as np
import pytest

from footage import agreement, read_frames, rows_of, texture, write_frames, write_video
from processes import run
from wamitrack import Detector, open_sequence
from wamitrack.data.labels import read_points
from wamitrack.detection import frame_buffer
from wamitrack.evaluation.metrics.detections import DetectionCounts, match_detections
from wamitrack.model_files.folder import ModelFolder
from wamitrack.preprocessing.frames import Frame


@pytest.fixture(scope="module")
def detector():
    return Detector.load(device="cpu")


def pushed(detector, images):
    return [found for image in images for found in detector.push(image)] + detector.flush()


def f1(results, flight, to_truth=lambda xy: xy):
    truth, counts = read_points(flight / "truth.csv"), DetectionCounts()
    for found in results:
        rows = truth.in_frame(found.frame)
        counts += match_detections(to_truth(found.xy), rows.xy[rows.moving], rows.xy[~rows.moving], 4).counts
    return counts.f1


def test_every_frame_gets_detections_in_its_own_pixels(detector, flight):
    results = list(detector.detect(open_sequence(flight)))
    assert [found.frame for found in results] == list(range(1, 9))
    assert min(f1([found], flight) for found in results) > 0.6
    assert f1(results, flight) > 0.75


def test_two_frames_are_enough(detector, flight):
    assert f1(pushed(detector, read_frames(flight)[:2]), flight) > 0.5


@pytest.mark.parametrize(
    ("options", "parts"), [([], ["1:2", "3:3", "4:7", "8:"]), (["--fps=5"], [":5", "6:"])]
)
def test_the_parts_of_a_flight_join_to_exactly_the_whole(cli, flight, tmp_path, options, parts):
    rows = []
    for frames in [*parts, ":"]:
        cli("detect", flight, "--frames", frames, "--out", tmp_path / "found.csv", *options)
        rows.append(rows_of(tmp_path / "found.csv"))
    assert [row for part in rows[:-1] for row in part] == rows[-1]


@pytest.mark.parametrize("damaged", [[1], [3, 4], [5], [2, 8]])
def test_a_damaged_frame_costs_only_itself_and_the_parts_still_join(cli, flight, tmp_path, damaged):
    footage, out = write_frames(tmp_path / "in", read_frames(flight)), tmp_path / "found.csv"
    for number in damaged:
        (footage / f"{number:04d}.png").write_bytes(b"")
    said = cli("detect", footage, "--gsd=0.8", "--fps=2", "--out", out).err
    assert f"{damaged[0]:04d}.png" in said and f"; {len(damaged)} frame" in said
    whole = rows_of(out)
    assert {int(row["frame"]) for row in whole} == set(range(1, 9)) - set(damaged)
    assert f1(Detector.load().detect(open_sequence(footage, 0.8, 2)), flight) > 0.7
    cli("detect", footage, "--gsd=0.8", "--fps=2", "--frames=6:7", "--out", out)
    assert rows_of(out) == [row for row in whole if row["frame"] in "67"]


def test_the_path_for_gpus_finds_the_same_vehicles_with_torch_on_a_cpu(detector, flight):
    assert agreement(flight, "cpu:0") >= 0.98


def test_pushing_gives_what_detect_gives_two_frames_later(detector, flight):
    buffer, results, finished = np.empty((240, 320), np.uint8), [], []
    for image in read_frames(flight):
        buffer[:] = image  # as a camera reuses its buffer
        results += detector.push(buffer)
        finished.append(len(results))
    assert finished == [0, 0, 0, 0, 3, 4, 5, 6]
    for ours, theirs in zip(results + detector.flush(), detector.detect(open_sequence(flight)), strict=True):
        np.testing.assert_array_equal(ours.xy, theirs.xy)


def test_finer_footage_is_reported_in_its_own_pixels(flight):
    enlarged = [
        cv2.resize(image, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC) for image in read_frames(flight)
    ]
    assert f1(pushed(Detector.load(gsd=0.8 / 3), enlarged), flight, lambda xy: (xy - 1) / 3) > 0.7


@pytest.mark.parametrize(
    "convert", [lambda a: a.astype(np.uint16) * 16, lambda a: a / 255, lambda a: cv2.merge([a, a, a])]
)
def test_depth_and_colour_do_not_matter(detector, flight, convert):
    images = read_frames(flight)[:5]
    for plain, other in zip(pushed(detector, images), pushed(detector, map(convert, images)), strict=True):
        np.testing.assert_array_equal(plain.xy, other.xy)


def test_a_blank_frame_and_a_cut_are_reported_and_raise_no_false_alarms(cli, flight, tmp_path):
    images, elsewhere = read_frames(flight), texture(320, 240, seed=9)
    images[3] = np.full_like(images[3], 200)
    result = cli(
        "detect",
        write_frames(tmp_path / "in", [*images, elsewhere, elsewhere]),
        "--out",
        tmp_path / "found.csv",
    )
    assert re.findall("frames (.*) cannot be registered", result.err) == ["3 and 4", "8 and 9"]
    found, truth = read_points(tmp_path / "found.csv"), read_points(flight / "truth.csv")
    assert set(found.frame) == {1, 2, 3, 5, 6, 7, 8}
    assert np.bincount(found.frame).max() < 1.5 * np.bincount(truth.frame[truth.moving]).max()


def test_an_area_and_a_stride_give_that_part_of_the_result(cli, flight, tmp_path):
    for name, options in (("whole", []), ("part", ["--area", "100,60,150,120"])):
        cli("detect", flight, "--out", tmp_path / f"{name}.csv", "--frames", "2:8", "--stride", "2", *options)
    whole, part = rows_of(tmp_path / "whole.csv"), rows_of(tmp_path / "part.csv")
    assert {row["frame"] for row in whole} == {"2", "4", "6", "8"}
    assert part
    assert part == [
        row for row in whole if 99.5 <= float(row["x"]) < 249.5 and 59.5 <= float(row["y"]) < 179.5
    ]


def test_an_area_far_from_the_corner_keeps_the_frames_pixels(detector, flight, tmp_path):
    padded = [
        np.pad(image, [(0, 0), (900, 0)], "constant", constant_values=60) for image in read_frames(flight)
    ]
    results = detector.detect(open_sequence(write_frames(tmp_path, padded), area="900,0,320,240"))
    assert f1(results, flight, lambda xy: xy - (900, 0)) > 0.7


def test_stationary_vehicles_are_reported_only_when_asked_for(cli, flight, tmp_path):
    scores = {}
    for options in ((), ("--stationary",)):
        cli("detect", flight, "--out", tmp_path / "found.csv", *options)
        assert {row["moving"] for row in rows_of(tmp_path / "found.csv")} == (
            {"0", "1"} if options else {"1"}
        )
        scores[options] = json.loads(
            cli("evaluate", tmp_path / "found.csv", "--truth", flight / "truth.csv", "--all", "--json").out
        )
    assert scores["--stationary",]["recall"] > scores[()]["recall"] + 0.03


def test_a_video_file_is_footage_too(detector, flight, tmp_path):
    assert (
        f1(
            detector.detect(open_sequence(write_video(tmp_path / "a.mp4", read_frames(flight), 2, crf="10"))),
            flight,
        )
        > 0.7
    )


def test_only_tiles_with_motion_reach_the_keypoint_network(monkeypatch):
    detector, ground, seen = Detector.load(gsd=0.8, fps=2, passes=1), texture(480, 480), []
    images = [
        cv2.rectangle(ground.copy(), (200 + 12 * n, 210), (205 + 12 * n, 211), 255, -1) for n in range(5)
    ]
    runner = detector.model.cascade.keypoints.read.run
    monkeypatch.setitem(
        vars(runner), "outputs", lambda clips, run=runner.outputs: seen.append(len(clips)) or run(clips)
    )
    np.testing.assert_allclose(pushed(detector, images)[2].xy, [[226.5, 210.5]], atol=1)
    assert sum(seen) <= 5 * 3  # of 100 a frame


def test_memory_does_not_grow_with_the_sequence(detector):
    image, used = texture(200, 200), []
    tracemalloc.start()
    for n in range(80):  # with no traffic, the first 49 wait for the calibration
        detector.push(np.roll(image, n, axis=0))
        used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    detector.flush()
    assert used[-1] - used[54] < 5 * image.nbytes


def test_detect_and_follow_import_no_torch_lightning_or_gdal_for_plain_frames(flight, tmp_path):
    code = (
        "import sys; from wamitrack.cli import main; main(sys.argv[1:]); "
        "print({'torch', 'lightning', 'rasterio'} & set(sys.modules))"
    )
    for words in (["detect"], ["follow", "--box=50,50,10,10"]):
        command = [
            sys.executable,
            "-c",
            code,
            *words,
            flight,
            "--device=cpu",
            "--out",
            tmp_path / "found.csv",
        ]
        assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "set()\n"


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("missing", "no such file"),
        ("empty", "no frames"),
        ("single", "single frame"),
        ("unreadable", "most of its 8 frames are unreadable"),
        ("blank", "can be registered"),
    ],
)
def test_bad_footage_gets_a_clear_error_and_leaves_the_old_output(cli, flight, tmp_path, fault, message):
    images, folder, out = read_frames(flight), tmp_path / "in", tmp_path / "out/found.csv"
    if fault != "missing":
        write_frames(
            folder,
            {"empty": [], "single": images[:1], "unreadable": images, "blank": [images[0] * 0] * 2}[fault],
        )
    for path in sorted(folder.glob("*.png"))[2:] if fault == "unreadable" else ():
        path.write_bytes(path.read_bytes()[:999])
    out.parent.mkdir()
    out.write_text("earlier results")
    lines = cli("detect", folder, "--gsd=0.8", "--fps=2", "--out", out, status=2).err.splitlines()
    assert len(lines) <= 2
    assert any(message in line and str(folder) in line for line in lines)
    assert [path.read_text() for path in out.parent.iterdir()] == ["earlier results"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--gsd", "0"], "gsd must be a number above 0"),
        (["--frames", "20:30"], "has 8 frames"),
        (["--frames", "3"], "FIRST:LAST"),
        (["--area", "5000,0,10,10"], "outside the frame"),
        (["--model", "nowhere"], "nowhere: no such run"),
        (["--device", "abacus"], "--device abacus"),
    ],
)
def test_bad_options_get_a_clear_error(refused, flight, tmp_path, options, message):
    assert message in refused("detect", flight, "--out", tmp_path / "found.csv", *options)


def test_the_output_never_replaces_the_labels(refused, flight):
    assert "would be overwritten" in refused("detect", flight / "frames", "--out", flight / "truth.csv")


def test_a_model_from_a_later_version_is_refused(refused, flight, tmp_path):
    model = shutil.copytree(ModelFolder.open("shipped", "detector").path, tmp_path / "model")
    (model / "model.json").write_text(
        json.dumps(json.loads((model / "model.json").read_text()) | {"format_version": 99})
    )
    assert "format version 99" in refused("detect", flight, "--out", tmp_path / "found.csv", "--model", model)


def test_the_slurm_arrays_parts_join_to_the_whole(cli, flight, tmp_path):
    script = Path(__file__).parents[1] / "docs/examples/detect.sbatch"
    for task in range(3):
        run(
            ["bash", script, flight, "0.8"],
            tmp_path,
            SLURM_ARRAY_TASK_ID=task,
            SLURM_ARRAY_TASK_MAX=2,
            FRAMES_EACH=2,
        )
    cli("detect", flight, "--out", tmp_path / "whole.csv")
    assert [row for part in sorted(tmp_path.glob("parts/*")) for row in rows_of(part)] == rows_of(
        tmp_path / "whole.csv"
    )


def test_frames_that_only_closer_ones_can_bridge_are_searched_with_no_warning(flight, monkeypatch, caplog):
    motion = frame_buffer.register
    frames = [Frame(image) for image in read_frames(flight)]

    def index(frame):
        return next(n for n, each in enumerate(frames) if np.array_equal(each.pixels, frame.pixels))

    monkeypatch.setattr(
        frame_buffer,
        "register",
        lambda a, b, refine: motion(a, b, refine) if index(b) - index(a) == 1 else None,
    )
    results = list(Detector.load(passes=1).detect(open_sequence(flight, 0.8, 5)))
    assert all(map(len, results)) and not caplog.text
