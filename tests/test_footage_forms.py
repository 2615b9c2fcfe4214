import shlex
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
import rasterio
import tifffile
from PIL import ExifTags, Image
from rasterio.control import GroundControlPoint

from footage import read_frames, texture, write_frames
from layouts import PLACE, write_raster
from wamitrack import Detector, InputError, open_sequence
from wamitrack.data.labels import read_points
from wamitrack.data.results.detections import as_table
from wamitrack.data.sequences.georeference import METRES_PER_DEGREE, local_metres
from wamitrack.data.sequences.images import image_size, read_image
from wamitrack.evaluation.metrics.tables import Rules, score_detections
from wamitrack.geometry.pixels import Window


def each_frame(suffix, change=lambda image: image, **options):
    def write(folder, frames):
        for number, image in enumerate(frames, 1):
            if options:
                write_raster(folder / f"f{number}.{suffix}", change(image), **options)
            else:
                cv2.imwrite(str(folder / f"f{number}.{suffix}"), change(image))
        return folder

    return write


def pages(folder, frames):
    tifffile.imwrite(folder / "stack.tif", np.stack(frames), photometric="minisblack")
    return folder / "stack.tif"


def lossless_video(folder, frames):
    with av.open(str(folder / "a.mkv"), "w") as container:
        stream = container.add_stream(
            "ffv1", 2, width=frames[0].shape[1], height=len(frames[0]), pix_fmt="gray"
        )
        for frame in [*(av.VideoFrame.from_ndarray(image, "gray") for image in frames), None]:
            container.mux(stream.encode(frame))
    return folder / "a.mkv"


FORMS = {
    "bmp": each_frame("BMP"),
    "pgm": each_frame("pgm"),
    "colour png": each_frame("png", lambda image: cv2.cvtColor(image, cv2.COLOR_GRAY2BGRA)),
    "12 bits in 16": each_frame("png", lambda image: image.astype(np.uint16) * 16),
    "float": each_frame("tif", lambda image: image.astype(np.float32) / 255, driver="GTiff", tiled=True),
    "signed": each_frame("tiff", lambda image: image.astype(np.int16) * 3 - 2000, driver="GTiff"),
    "five bands": each_frame("tif", lambda image: np.dstack([image] * 3 + [~image] * 2), **PLACE),
    "jpeg 2000": each_frame("jp2", driver="JP2OpenJPEG", reversible=True, quality=100),
    "nitf": each_frame("NTF", lambda image: image.astype(np.uint16) * 257, driver="NITF"),
    "pages": pages,
    "ffv1": lossless_video,
}


@pytest.fixture(scope="module")
def detector():
    return Detector.load()


def f1(detector, source, flight):
    found = as_table(detector.detect(open_sequence(source, 0.8)))
    return score_detections(found, read_points(flight / "truth.csv"), Rules(6)).f1


@pytest.fixture(scope="module")
def plain_f1(detector, flight):
    return f1(detector, flight, flight)


@pytest.mark.parametrize("form", FORMS)
def test_any_lossless_form_gives_the_same_f1(detector, flight, plain_f1, tmp_path, form):
    assert plain_f1 > 0.7
    assert f1(detector, FORMS[form](tmp_path, read_frames(flight)), flight) == pytest.approx(
        plain_f1, abs=0.02
    )


@pytest.mark.parametrize("orientation", [1, 3, 6])
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "bmp", "pgm"])
def test_an_images_header_gives_the_size_that_it_is_read_at(tmp_path, suffix, orientation):
    exif, path = Image.Exif(), tmp_path / f"a.{suffix}"
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(texture(80, 70)).save(path, exif=exif)
    assert image_size(path) == read_image(path).shape[1::-1]
    path.write_bytes(path.read_bytes()[:5])
    with pytest.raises(InputError, match=f"a.{suffix}: not a readable image"):
        image_size(path)


@pytest.mark.parametrize("exif", [b"Exif\0\0junk", b"Exif\0\0II*\0\x08"])
def test_a_jpeg_with_damaged_metadata_has_the_size_that_it_is_read_at(tmp_path, exif):
    Image.fromarray(texture(80, 70)).save(path := tmp_path / "a.jpg", exif=exif)
    assert image_size(path) == read_image(path).shape[1::-1] == (80, 70)


@pytest.mark.parametrize("form", FORMS)
def test_a_window_of_any_form_is_that_part_of_the_frame(tmp_path, form):
    sequence = open_sequence(FORMS[form](tmp_path, [texture(80, 70, seed) for seed in range(2)]))
    assert (len(sequence), sequence.size(2)) == (2, (80, 70))
    np.testing.assert_array_equal(sequence.read(2, Window(60, -7, 30, 17)), sequence.read(2)[:10, 60:])
    assert not sequence.read(2, Window(90, 0, 5, 5)).size


@pytest.mark.parametrize("form", FORMS)
def test_a_file_of_any_form_that_is_cut_short_is_named(tmp_path, form):
    FORMS[form](tmp_path, [texture(200, 200, seed) for seed in range(6)])
    path = max(tmp_path.iterdir())
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 5])
    with pytest.raises(InputError, match=path.name):
        sequence = open_sequence(tmp_path)
        sequence.read(sequence.numbers[-1])


def test_a_tiff_cut_short_keeps_its_whole_pages(tmp_path):
    path, frames = tmp_path / "stack.tif", [texture(64, 64, seed) for seed in range(6)]
    for frame in frames:
        tifffile.imwrite(path, frame, append=True)
    path.write_bytes(path.read_bytes()[:-6000])
    sequence = open_sequence(path)
    images = [image for _, image in sequence.read_each(sequence.read)]
    np.testing.assert_array_equal(images[:4], frames[:4])
    assert sequence.lost.numbers == [5, 6]


def test_an_empty_first_raster_costs_neither_the_footage_nor_its_scale(tmp_path):
    (tmp_path / "1.tif").write_bytes(b"")
    for number in (2, 3):
        write_raster(tmp_path / f"{number}.tif", texture(32, 32), **PLACE)
    sequence = open_sequence(tmp_path)
    assert [image is None for _, image in sequence.read_each(sequence.read)] == [True, False, False]
    assert sequence.gsd == pytest.approx(0.8, rel=0.01)


@pytest.mark.parametrize("count", [4, 5, 9])
@pytest.mark.parametrize("origin", [(-84, 39.8), (179.9999, -60)])
def test_control_points_place_a_tilted_frame(tmp_path, count, origin):
    def lonlat(xy):
        metres = (xy - 500) * (0.6, -0.7) / (1 + 3e-4 * xy[:, 1:] - 1e-4 * xy[:, :1])
        degrees = origin + metres / METRES_PER_DEGREE / (np.cos(np.radians(origin[1])), 1)
        return (degrees + 180) % 360 - 180

    xy = 999 / 2 * np.array([[0, 0], [2, 0], [2, 2], [0, 2], [1, 0], [1, 1], [0, 1], [2, 1], [1, 2]])[:count]
    points = [GroundControlPoint(y + 0.5, x + 0.5, *at) for (x, y), at in zip(xy, lonlat(xy), strict=True)]
    write_raster(tmp_path / "a.tif", np.ones((1000, 1000), np.uint8), gcps=points, crs="EPSG:4326")
    anywhere = np.random.default_rng(0).uniform(0, 999, (20, 2))
    found = open_sequence(tmp_path).georeference(1).lonlat(anywhere)
    assert np.abs(local_metres(found, origin) - local_metres(lonlat(anywhere), origin)).max() < 0.1


def test_control_points_with_three_in_a_line_give_an_affine_map(tmp_path):
    xy = [(0, 0), (20, 0), (40, 0), (0, 40)]
    points = [GroundControlPoint(y, x, 500_000 + 2 * x, 4_000_000 - 2 * y) for x, y in xy]
    write_raster(tmp_path / "a.tif", texture(40, 40), gcps=points, crs="EPSG:32616")
    assert open_sequence(tmp_path).gsd == pytest.approx(2, rel=0.01)


def test_a_fourth_band_is_a_mask_only_if_it_looks_like_one(tmp_path):
    colour = np.dstack([texture(40, 40, seed) | 1 for seed in range(3)])
    mask, infrared = np.full((40, 40), 255, np.uint8), texture(40, 40, 9)
    mask[:10] = infrared[:10] = 0
    for name, fourth in (("1.tif", mask), ("2.tif", infrared)):
        write_raster(tmp_path / name, np.dstack([colour, fourth]), photometric="RGB", alpha="YES")
    sequence = open_sequence(tmp_path)
    np.testing.assert_array_equal(sequence.read(1), colour[..., ::-1] * (mask[..., None] > 0))
    np.testing.assert_array_equal(sequence.read(2), colour[..., ::-1])


def test_a_palette_is_looked_up(tmp_path):
    with rasterio.open(
        tmp_path / "a.tif", "w", "GTiff", 2, 1, 1, dtype="uint8", photometric="palette"
    ) as file:
        file.write(np.array([[[0, 1]]], np.uint8))
        file.write_colormap(1, {0: (10, 20, 30, 255), 1: (200, 100, 50, 255)})
    assert open_sequence(tmp_path).read(1).tolist() == [[[30, 20, 10], [50, 100, 200]]]


@pytest.mark.parametrize("fill", [0, -9999, -5, np.nan])
def test_a_moving_border_of_no_data_is_not_taken_for_traffic(detector, tmp_path, fill):
    rng, ground = np.random.default_rng(0), texture(320, 240).astype(np.float32) + 20
    for number in range(6):
        image = ground + rng.normal(0, 2, ground.shape).astype(np.float32)
        for top in range(0, 240, 12):  # ragged, as the edge of a mosaic is
            image[top : top + 12, : 40 + rng.integers(25)] = fill
        write_raster(tmp_path / f"{number}.tif", image, nodata=-5)
    assert len(as_table(detector.detect(open_sequence(tmp_path)))) == 0


def test_repeated_frames_have_the_vehicles_of_the_frame_they_repeat(detector, flight, tmp_path):
    shown = [0, 0, 1, 2, 2, 2, 2, 2, 2, 3, 4, 4, 5, 6, 7, 7]
    frames, expected = read_frames(flight), list(detector.detect(open_sequence(flight)))
    results = list(detector.detect(open_sequence(write_frames(tmp_path, [frames[n] for n in shown]))))
    assert [found.frame for found in results] == list(range(1, 17))
    for found, n in zip(results, shown, strict=True):
        np.testing.assert_allclose(found.xy, expected[n].xy, atol=1e-3)


def test_one_picture_over_and_over_has_no_traffic(cli, tmp_path):
    write_frames(tmp_path / "still", [texture(64, 64)] * 110)
    assert (
        "0 detections in 110 frames\n" in cli("detect", tmp_path / "still", "--out", tmp_path / "a.csv").err
    )


@pytest.mark.parametrize(
    ("place", "gsd"),
    [
        (PLACE, 0.8),
        ({"crs": "EPSG:4326", "transform": rasterio.Affine(1.8e-5, 0, 10, 0, -9e-6, 60)}, 1.0),
        ({"crs": "EPSG:3857", "transform": rasterio.Affine(2, 0, 0, 0, -2, 8_399_738)}, 1.0),
        ({"crs": "EPSG:2263", "transform": rasterio.Affine(2, 0, 1e6, 0, -2, 2e5)}, 0.61),
    ],
)
def test_the_scale_is_read_from_a_georeference_in_any_units(tmp_path, place, gsd):
    assert open_sequence(write_raster(tmp_path / "a.tif", texture(32, 32), **place)).gsd == pytest.approx(
        gsd, rel=0.01
    )


def test_a_variable_rate_keeps_each_frame_once_with_its_own_time(tmp_path):
    times = [0, 40, 80, 400, 440, 1000]
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("libx264", 25, width=64, height=48)
        for n, milliseconds in enumerate(times):
            frame = av.VideoFrame.from_ndarray(np.full((48, 64), 30 * n, np.uint8), "gray")
            frame.pts, frame.time_base = milliseconds, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    sequence = open_sequence(tmp_path / "a.mkv")
    assert [sequence.seconds(n) * 1000 for n in sequence.numbers] == pytest.approx(times)
    assert (sequence.fps, round(sequence.read(5).mean() / 30)) == (25, 4)
    assert open_sequence(tmp_path / "a.mkv", fps=2).seconds(6) == 2.5


def test_a_missing_frame_is_named_and_a_glob_takes_the_rest(tmp_path):
    names = [f"img{n:03d}.png" for n in (1, 2, 3, 5, 6)]
    folder = write_frames(tmp_path / "Bob's $flight [2]", [texture(32, 32)] * 5, names)
    with pytest.raises(InputError, match=r"img004\.png: this frame is missing") as error:
        open_sequence(folder)
    (pattern,) = shlex.split(str(error.value).rpartition("glob, ")[2])
    assert (len(open_sequence(pattern)), len(open_sequence(folder, frames=":3"))) == (5, 3)


@pytest.mark.parametrize(
    ("frames", "strays"),
    [
        (["0.png", "5.png", "10.png"], ["preview.jpg", "5 (1).png", "background_2024.png"]),
        (["img (9).png", "img (10).png", "img (11).png"], []),
        (["t_0.25.png", "t_0.5.png", "t_1.0.png"], []),
        (["clip1.8.png", "clip1.9.png", "clip1.10.png"], []),
    ],
)
def test_frames_are_told_from_strays_and_put_in_order(tmp_path, frames, strays):
    write_frames(tmp_path, [texture(32, 32)] * len(frames + strays), frames + strays)
    assert [path.name for path in open_sequence(tmp_path).store.files] == frames


def test_two_files_for_one_frame_are_refused(tmp_path):
    with pytest.raises(InputError, match="have the same number"):
        open_sequence(write_frames(tmp_path, [texture(32, 32)] * 3, ["1.png", "2.png", "2.jpg"]))


def test_a_frame_over_the_limit_is_refused_whole_and_read_by_window(tmp_path):
    options = {"dtype": "uint8", "tiled": True, "sparse_ok": True, "blockxsize": 2048, "blockysize": 2048}
    rasterio.open(tmp_path / "huge.tif", "w", "GTiff", 100_000, 100_000, 1, **options).close()
    sequence = open_sequence(tmp_path)
    with pytest.raises(InputError, match=r"huge\.tif: 100000x100000 px are over the limit"):
        sequence.read(1)
    assert sequence.read(1, Window(90_000, 90_000, 50, 40)).shape == (40, 50)


def test_a_file_of_another_kind_is_not_opened_for_its_name(tmp_path):
    write_raster(tmp_path / "other.img", texture(32, 32), "GTiff")
    source = "<SimpleSource><SourceFilename relativeToVRT='1'>other.img</SourceFilename></SimpleSource>"
    for name in ("1.tif", "2.tif"):
        (tmp_path / name).write_text(
            f"<VRTDataset rasterXSize='32' rasterYSize='32'><VRTRasterBand band='1'>"
            f"{source}</VRTRasterBand></VRTDataset>"
        )
    with pytest.raises(InputError, match=r"1\.tif: not a readable image"):
        open_sequence(tmp_path / "*.tif").read(1)
