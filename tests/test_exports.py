"""Each export is checked with the program that its users read it with."""

import json

import motmetrics
import numpy as np
import pyogrio.raw
import pytest
import rasterio.warp
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from footage import read_frames, rows_of
from layouts import PLACE, convert, write_raster
from wamitrack.cli import main


@pytest.fixture(scope="module")
def georeferenced(tmp_path_factory, flight):
    folder = tmp_path_factory.mktemp("georeferenced")
    for number, image in enumerate(read_frames(flight), 1):
        write_raster(folder / f"{number:04d}.tif", image, **PLACE)
    return folder


@pytest.fixture(scope="module")
def detected(georeferenced, tmp_path_factory):
    def detect(suffix):
        path = tmp_path_factory.mktemp("found") / f"found{suffix}"
        main(["detect", str(georeferenced), f"--out={path}"])
        return path

    rows = [[float(row[name]) for name in ("frame", "x", "y", "score")] for row in rows_of(detect(".csv"))]
    assert len(rows) > 20
    return lambda suffix: (detect(suffix), np.array(rows))


def test_motmetrics_reads_the_mot_rows(detected):
    path, rows = detected(".txt")
    table = motmetrics.io.loadtxt(path, min_confidence=0).reset_index()
    centres = table[["X", "Y"]].to_numpy() + (table[["Width", "Height"]].to_numpy() - 1) / 2
    np.testing.assert_allclose(np.c_[table.FrameId, centres, table.Confidence], rows, atol=0.02)


def test_pycocotools_reads_the_json_as_a_data_set_and_as_results(detected):
    path, rows = detected(".json")
    labels = COCO(path)
    assert labels.imgs[3] == {"id": 3, "file_name": "0003.tif", "width": 320, "height": 240}
    boxes = np.array([annotation["bbox"] for annotation in labels.anns.values()])
    np.testing.assert_allclose(boxes[:, :2] + boxes[:, 2:] / 2 - 0.5, rows[:, 1:3], atol=0.02)
    scorer = COCOeval(labels, labels.loadRes(json.loads(path.read_text())["annotations"]), "bbox")
    scorer.params.maxDets, scorer.params.imgIds, scorer.params.iouThrs = [1000], [1, 8], [0.9]
    scorer.evaluate()
    scorer.accumulate()
    assert scorer.eval["recall"][0, 0, 0, 0] == 1


def test_gdal_reads_the_geojson_in_degrees(detected):
    path, rows = detected(".geojson")
    meta, _, points, fields = pyogrio.raw.read(path)
    lonlat = np.array([np.frombuffer(point[5:]) for point in points])
    east, north = np.array(rasterio.warp.transform(meta["crs"], PLACE["crs"], *lonlat.T))
    np.testing.assert_allclose(np.c_[east - 748_000, 4_408_000 - north] / 0.8 - 0.5, rows[:, 1:3], atol=0.03)
    assert fields[list(meta["fields"]).index("frame")].tolist() == rows[:, 0].tolist()


def test_geojson_needs_a_georeference(refused, flight, tmp_path):
    assert "needs georeferenced frames" in refused("detect", flight, "--out", tmp_path / "a.geojson")
    assert not list(tmp_path.iterdir())


def test_a_file_named_as_labels_is_never_replaced(refused, flight, tmp_path):
    (labels := tmp_path / "20091021_truth_rset1_frames0612-1124.csv").write_text("precious")
    assert "is named as labels are" in refused("detect", flight, "--out", labels)


@pytest.mark.parametrize("layout", ["MOT", "COCO", "YOLO"])
def test_an_output_never_replaces_the_footages_labels(refused, flight, tmp_path, layout):
    labels = convert(flight, tmp_path, layout)
    labels = labels / "0001.txt" if labels.is_dir() else labels
    before, frames = labels.read_bytes(), next(tmp_path.glob("im*"))
    for source in (tmp_path, frames, frames / "*.png"):
        assert "would be overwritten" in refused("detect", source, "--out", labels)
    assert labels.read_bytes() == before
