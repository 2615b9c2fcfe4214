import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footage import texture, write_frames
from layouts import PLACE, TRAFFIC_FORMATS, write_raster, write_text
from wamitrack import InputError, open_sequence
from wamitrack.data.labels import columns, holds_one_target, label_files, read_boxes, read_points, read_truth
from wamitrack.data.results.writers import TEXT, Rows, write_results

quarters = st.integers(0, 120).map(lambda n: n / 4)
label_sets = st.lists(
    st.tuples(st.integers(1, 8), st.integers(0, 9), quarters, quarters, quarters, quarters).filter(
        lambda row: any(row[2:])
    ),
    min_size=1,
    max_size=12,
    unique_by=lambda row: row[:2],
).map(sorted)
# Positions that all lie in the first pixel are refused, as shares of the frame.
pixel_labels = label_sets.filter(lambda rows: any(max(row[2:4]) > 1.5 for row in rows))


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frames")
    for number in range(1, 9):
        write_raster(folder / f"{number:04d}.tif", texture(64, 48), **PLACE)
    return open_sequence(folder)


def rows_of(table, values):
    return np.array(sorted(np.column_stack([table.frame, table.ids, values]).tolist()))


@pytest.mark.parametrize("layout", TRAFFIC_FORMATS)
@given(rows=pixel_labels)
def test_any_labels_survive_each_format(tmp_path_factory, footage, layout, rows):
    path = TRAFFIC_FORMATS[layout][1](tmp_path_factory.mktemp("labels"), rows, (64, 48))
    table = read_points(path, footage)
    expected = [
        (n, k, x + w / 2, y + h / 2, *((w, h) if w * h else [np.nan] * 2)) for n, k, x, y, w, h in rows
    ]
    np.testing.assert_allclose(rows_of(table, np.c_[table.xy + 0.5, table.extent]), expected, atol=1e-9)


@pytest.mark.parametrize("suffix", [".csv", ".txt", ".json", ".geojson"])
@given(rows=pixel_labels)
def test_any_results_survive_each_export(tmp_path_factory, footage, suffix, rows):
    values, path = (
        np.array(rows)[:, :5] * (1, 1, 1, 1, 0.02) + (0, 0, 0, 0, 0.1),
        tmp_path_factory.mktemp("out") / f"a{suffix}",
    )
    frames = (Rows(n, list(values[values[:, 0] == n, 1:].T)) for n in footage.numbers)
    write_results(frames, {"id": 0, "x": 2, "y": 2, "score": 3}, path, footage.resolution, footage)
    table = read_points(path)
    np.testing.assert_allclose(rows_of(table, np.c_[table.xy, table.score]), values, atol=0.011)


@given(st.lists(st.none() | st.tuples(quarters, quarters, st.integers(1, 9), st.integers(1, 9)), min_size=1))
def test_any_boxes_survive_each_one_target_format(tmp_path_factory, boxes):
    folder, expected = tmp_path_factory.mktemp("boxes"), [box or [np.nan] * 4 for box in boxes]
    forms = {
        "NaN": lambda n, x, y, w, h: f"{x}\t{y}\t{w}\t{h}",
        "polygon": lambda n, x, y, w, h: f"{x},{y + h},{x},{y},{x + w},{y},{x + w},{y + h}",
        "TLP": lambda n, x, y, w, h: f"{n},{x},{y},{w},{h},0",
    }
    absent = {"NaN": "NaN,NaN,NaN,NaN", "polygon": "0", "TLP": "{},5,5,5,5,1"}
    for name, form in forms.items():
        lines = (form(n, *box) if box else absent[name].format(n) for n, box in enumerate(boxes, 1))
        np.testing.assert_array_equal(read_boxes(write_text(folder / f"{name}.txt", lines)), expected)
    path = write_text(folder / "groundtruth.txt", (forms["NaN"](0, *(box or (1, 1, -3, 4))) for box in boxes))
    write_text(folder / "out_of_view.txt", [",".join("0" if box else "1" for box in boxes)])
    np.testing.assert_array_equal(read_boxes(path), expected)


@given(st.lists(st.lists(st.booleans(), min_size=4, max_size=4), min_size=1, max_size=4))
def test_a_vot_mask_gives_the_box_around_its_pixels(tmp_path_factory, rows):
    mask = np.array(rows)
    runs = np.diff(np.flatnonzero(np.diff(np.r_[True, False, mask.ravel(), ~mask[-1, -1]])) - 1)
    runs[0] -= 1
    line = "m" + ",".join(map(str, [10, 20, 4, len(mask), *runs]))
    ys, xs = np.nonzero(mask)
    expected = [10 + xs.min(), 20 + ys.min(), np.ptp(xs) + 1, np.ptp(ys) + 1] if mask.any() else [np.nan] * 4
    np.testing.assert_array_equal(
        read_boxes(write_text(tmp_path_factory.mktemp("vot") / "a.txt", [line])), [expected]
    )


@pytest.mark.parametrize(
    "lines",
    [
        ["1,7,11,21,4,6,1,-1,-1,-1", "2,7,12,21,4,6,1,-1,-1,-1", "2,8,1,1,5,5,0,-1,-1,-1"],
        ["1 7 11 21 4 6 1 -1 -1 -1", "", "2  7 12 21 4 6 1 -1 -1 -1 "],
        ["Run 3 of 2019", "1;7;11,0;21;4;6", "2;7;12;21;4;6,0"],
        ["1.0e+00 7.0e+00 1.1e+01 21 4 6", "2.0e+00 7 12 21 4 6"],
        ["0,7,11,21,4,6,1,1,1", "1,7,12,21,4,6,1,1,1"],
        [
            "frame,id,bb_left,bb_top,bb_width,bb_height,conf,x,y,z",
            "1,7,11,21,4,6,1,-1,-1,-1",
            "2,7,12,21,4,6,1,-1,-1,-1",
        ],
    ],
)
def test_mot_rows_read_the_same_however_they_were_saved(tmp_path, lines):
    path = write_text(tmp_path / "labels.txt", lines)
    table = read_points(path)
    assert not holds_one_target(path)
    assert rows_of(table, table.xy).tolist() == [[1, 7, 11.5, 22.5], [2, 7, 12.5, 22.5]]


def test_cvat_images_are_matched_to_frames_by_name(tmp_path, footage):
    images = [
        '<image id="0" name="a\\0003.jpg"><points label="car" points="2.5,3.5;8.5,9.5"/></image>',
        '<image id="1" name="a/0002.jpg"><polygon label="van" points="0,0;4,0;4,2">',
        '<attribute name="parked">true</attribute></polygon>',
        '<box label="person" xtl="1" ytl="1" xbr="2" ybr="2"/></image>',
    ]
    table = read_points(write_text(tmp_path / "a.xml", ["<annotations>", *images, "</annotations>"]), footage)
    assert np.c_[table.frame, table.xy, table.moving].tolist() == [
        [2, 1.5, 0.5, 0],
        [3, 2, 3, 1],
        [3, 8, 9, 1],
    ]


def coco(*box):
    return json.dumps({"annotations": [{"id": 4, "image_id": 1, "bbox": box}]})


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("gt.txt", "1,1,5,5,4,4\n2,1,5,5,-4,4", "line 2: bb_width is -4, but a size cannot be negative"),
        ("gt.txt", "1,1,5,5,4,4\n2,1,nan,5,4,4", "line 2: bb_left is nan"),
        ("gt.txt", "n/a,1,5,5,4,4\n2,1,5,5,4,4", "line 1: frame is 'n/a'"),
        ("gt.txt", "1,1,5,5,4,4\n2,1,5,5", "line 2: bb_width is missing"),
        ("uav0000013_00000_v.txt", "1,1,5,5,4,4,1,4,0,0\n2,1,5,5,4,4,1,,0,0", "line 2: column 8 is missing"),
        ("annotations/a.txt", "1,1,5,5,4,4,1,12,0,0", "categories are 0 to 11, not 12"),
        ("a.json", coco(1, 1, -2, 2), "annotation 4: .* negative size"),
        ("a.json", coco(1, float("nan"), 2, 2), "annotation 4: .* finite"),
        ("a.json", coco(1, 1, 2, 2)[:-5], "not whole JSON .* line 2"),
        ("a.json", "{}", "'annotations' is missing"),
        ("a.xml", "<annotations>\n<track>", "line 3: not whole XML"),
        ("a.xml", "<annotation/>", "is not CVAT's"),
        (
            "a.xml",
            '<annotations><track id="3"><box frame="7" xtl="5" ytl="5" xbr="1" ybr="9"/>'
            "</track></annotations>",
            "track 3, frame 7: .* negative size",
        ),
        ("a.xml", '<annotations><image name="a"><blob/></image></annotations>', "<blob> is no shape"),
        ("labels/0001.txt", "0 .5 .5 .1 .1\n0 .5 .5 -.1 .1", "line 2: .* negative size"),
        ("labels/0001.txt", "0 30 20 4 4", "line 1: .* shares of the image's size"),
    ],
)
def test_a_faulty_label_is_named_with_its_place_and_cause(tmp_path, footage, name, text, message):
    path = write_text(tmp_path / name, [text])
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_points(path.parent if "labels/" in name else path, footage)


@pytest.mark.parametrize(("line", "message"), [("1,2,-3,4", "negative size"), ("1,nan,3,4", "finite")])
def test_a_faulty_target_box_is_not_taken_for_an_absence(tmp_path, line, message):
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        read_boxes(write_text(tmp_path / "a.txt", ["1,2,3,4", line]))


def test_line_numbers_and_worded_ids_hold_across_the_parts_of_a_long_file(tmp_path, monkeypatch):
    monkeypatch.setattr(columns, "LINES_AT_ONCE", 2)
    lines = ["frame,id,x,y,note", "1,a,1,1,", '1,b,1,1,"two', 'lines"', "2,7,1,1,", "2,b,1,1,", "3,a,1,1,"]
    a, b, seven, *again = read_points(write_text(tmp_path / "a.csv", lines)).ids
    assert len({a, b, seven}) == 3 and again == [b, a]
    with pytest.raises(InputError, match="line 8: y is inf"):
        read_points(write_text(tmp_path / "a.csv", [*lines, "3,7,1,inf,"]))


def test_labels_over_the_limits_are_refused(tmp_path, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(5 * 2**30)
    with pytest.raises(InputError, match=r"huge\.csv: is over the limit of 4 GiB"):
        read_points(tmp_path / "huge.csv")
    monkeypatch.setattr(label_files, "MOST_LABEL_ROWS", 2)
    with pytest.raises(InputError, match="has over 2 rows"):
        read_points(write_text(tmp_path / "a.csv", ["frame,x,y", *["1,1,1"] * 3]))


def test_yolo_classes_that_are_no_vehicles_are_left_out(tmp_path):
    write_frames(tmp_path / "images", [texture(40, 20)] * 2)
    write_text(tmp_path / "data.yaml", ["names: [person, car]"])
    write_text(tmp_path / "labels/0002.txt", ["0 .5 .5 .1 .1", "1 0 0 .5 0 .5 .5 0 .5"])
    table = read_points(tmp_path / "labels")
    assert (table.frame.tolist(), table.boxes.tolist()) == ([2], [[0, 0, 20, 10]])


IGNORED_AND_INSIDE_AND_OUTSIDE = {
    "a.json": json.dumps(
        [{"image_id": 2, "bbox": [0, 0, 16, 12], "iscrowd": 1}]
        + [{"image_id": 2, "bbox": [x, 0, 4, 6]} for x in (4, 32)]
    ),
    "a.xml": '<annotations><image name="0002.tif"><polygon label="Ignored region" points="0,0;16,0;0,12"/>'
    + "".join(f'<box label="car" xtl="{x}" ytl="0" xbr="{x + 4}" ybr="6"/>' for x in (4, 32))
    + "</image></annotations>",
    "labels/0002.txt": "1 .125 .125 .25 .25\n0 .09375 .0625 .0625 .125\n0 .53125 .0625 .0625 .125",
    "visdrone.txt": "2,0,0,0,16,12,0,0,0,0\n2,1,4,0,4,6,1,4,0,0\n2,2,32,0,4,6,1,9,1,2\n2,3,50,9,2,2,1,1,0,0",
}


@pytest.mark.parametrize("name", IGNORED_AND_INSIDE_AND_OUTSIDE)
def test_a_formats_own_ignored_regions_take_the_labels_in_them_away(tmp_path, footage, name):
    path = write_text(tmp_path / name, [IGNORED_AND_INSIDE_AND_OUTSIDE[name]])
    write_text(tmp_path / "classes.txt", ["car", "ignored regions"])
    truth = read_truth(path.parent if "/" in name else path, footage)
    assert (truth.frame.tolist(), truth.boxes.tolist()) == ([2], [[32, 0, 4, 6]])
    assert truth.ignored.in_frame(2).tolist() == [[0, 0, 16, 12]]


@pytest.mark.parametrize("last", ["-1,-1,-1", "1,1,-1", "0,0,0", "4.5,2.25,0", "car,,"])
def test_mot_rows_of_ten_columns_are_not_taken_for_visdrones(tmp_path, last):
    path = write_text(tmp_path / "a.txt", [f"1,7,11,21,4,6,1,{last}"])
    assert read_points(path).boxes.tolist() == [[10, 20, 4, 6]]


@pytest.mark.parametrize("layout", [*TRAFFIC_FORMATS, "table"])
def test_a_box_of_zeros_is_no_vehicle(tmp_path, footage, layout):
    rows = [(1, 1, 10, 20, 5, 0), (1, 9, 0, 0, 0, 0)]
    lines = [",".join(map(str, row)) for row in rows]
    if layout in ("MOT", "table"):
        path = write_text(
            tmp_path / "a.txt", ["frame,id,left,top,width,height"] * (layout == "table") + lines
        )
    else:
        path = TRAFFIC_FORMATS[layout][1](tmp_path, rows, (64, 48))
    assert read_points(path, footage).ids.tolist() == [1]


def test_cvats_mot_export_counts_pixels_from_zero(tmp_path):
    path = write_text(tmp_path / "gt/gt.txt", ["1,1,10,20,4,6,1,1,1.0"])
    assert read_points(path).boxes.tolist() == [[9, 19, 4, 6]]
    write_text(tmp_path / "gt/labels.txt", ["car"])
    assert read_points(path).boxes.tolist() == [[10, 20, 4, 6]]


def test_each_of_cvats_shapes_is_a_vehicle(tmp_path):
    corners = " ".join(
        f'x{corner}{face}="{x + 2 * face}" y{corner}{face}="{y + face}"'
        for face in (1, 2)
        for corner, x, y in (("tl", 0, 0), ("bl", 0, 4), ("tr", 6, 0), ("br", 6, 4))
    )
    shapes = [
        '<mask label="car" rle="0, 24" left="100" top="50" width="6" height="4"/>',
        '<mask label="car" rle="7, 2, 15" left="100" top="50" width="6" height="4"/>',
        f'<cuboid label="car" {corners}/>',
        '<skeleton label="car"><points points="1,2"/><points points="5,9"/>',
        '<points points="90,90" outside="1"/></skeleton><tag label="night"/>',
    ]
    path = write_text(
        tmp_path / "a.xml", ['<annotations><image name="a">', *shapes, "</image></annotations>"]
    )
    assert read_points(path).boxes.tolist() == [[100, 50, 6, 4], [101, 51, 2, 1], [2, 1, 8, 5], [1, 2, 4, 7]]


BUS_AND_PERSON = {
    "boxes.csv": "frame,left,top,width,height,class\n1,8,12,32,6, bus\n1,1,1,2,2,Person",
    "both.csv": "frame,x,y,left,top,width,height,class\n1,23.5,14.5,8,12,32,6,bus\n1,1,1,,,,,traffic light",
    "results.csv": "frame,x,y,length,width,class,angle\n1,23.5,14.5,32,6,bus,90\n1,1,1,NA,,person,",
    "centres.csv": 'frame;x;y;w;h;Class Name;class\n1;23,5;14,5;32;6;"bus";0\n1;1;1;-1;-1;people;1',
    "numbered.csv": "frame,left,top,width,height,class\n1,8,12,32,6,1\n1,1,1,2,2,0",
    "mot.txt": "1,1,9,13,32,6,1,2,1\n1,2,1,1,2,2,1,1,1",
    "labels/0001.txt": "1 .375 .3125 .5 .125\n0 .5 .5 .1 .1",
    "a.xml": '<annotations><track id="0" label="bus"><box frame="0" xtl="21" ytl="-1" xbr="27" ybr="31"'
    ' rotation="90"/></track><track id="1" label="person"><blob/></track></annotations>',
    "a.json": json.dumps(
        {
            "categories": [{"id": 1, "name": "person"}, {"id": 6, "name": "bus"}],
            "annotations": [
                {"image_id": 1, "category_id": 6, "bbox": [21, -1, 6, 32], "attributes": {"rotation": 270}},
                {"image_id": 1, "category_id": 1},
            ],
        }
    ),
}


@pytest.mark.parametrize("name", BUS_AND_PERSON)
def test_a_bus_keeps_its_box_and_class_and_a_person_is_left_out(tmp_path, footage, name):
    path = write_text(tmp_path / name, [BUS_AND_PERSON[name]])
    write_text(tmp_path / "classes.txt", ["person", "bus"])
    table = read_points(path.parent if "/" in name else path, footage)
    assert (table.classes.tolist(), sum(table.left_out.values())) == (["bus"], 1)
    assert (table.sizes.tolist(), table.boxes.tolist()) == ([[32, 6, 90]], [[8, 12, 32, 6]])
    assert table.oriented.tolist() == [name in ("results.csv", "a.xml", "a.json")]


@pytest.mark.parametrize(
    ("name", "last"), [("M0101_gt_whole.txt", "1,1,3"), ("uav0000013_00000_v.txt", "1,9,0,0")]
)
def test_the_drone_sets_number_their_classes(tmp_path, name, last):
    assert read_points(write_text(tmp_path / name, [f"1,1,5,5,9,4,{last}"])).classes.tolist() == ["bus"]


@pytest.mark.parametrize("suffix", [".csv", ".json", ".geojson"])
def test_sizes_and_classes_survive_each_export_and_unknown_ones_stay_so(tmp_path, footage, suffix):
    sizes, classes = [[9, 4, 30], [np.nan] * 3, [20, 5, 170]], ['van, "old"', "", "=1+1"]
    values = [*np.ones((3, 3)), *np.array(sizes).T, np.array(classes)]
    names = {"x": 2, "y": 2, "score": 3, "length": 1, "width": 1, "angle": 1, "class": TEXT}
    write_results([Rows(1, values)], names, tmp_path / f"a{suffix}", footage.resolution, footage)
    table = read_points(tmp_path / f"a{suffix}")
    np.testing.assert_allclose(table.sizes, sizes)
    assert table.classes.tolist() == classes

    names |= {"box_length": 1, "box_width": 1}
    rows = Rows(1, [*values, np.array([7, np.nan, 8]), np.array([3, np.nan, 2])])
    write_results([rows], names, tmp_path / f"b{suffix}", footage.resolution, footage)
    tracks = read_points(tmp_path / f"b{suffix}", extras=lambda names: ["length", "width"])
    np.testing.assert_allclose(tracks.sizes, [[7, 3, 30], [np.nan] * 3, [8, 2, 170]])
    np.testing.assert_allclose(np.c_[tracks.extras["length"], tracks.extras["width"]], table.sizes[:, :2])
