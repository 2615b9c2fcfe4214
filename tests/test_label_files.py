import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wamitrack import Detections, InputError
from wamitrack.data.labels import read_boxes, read_points
from wamitrack.data.labels.columns import Table
from wamitrack.data.resolution import Resolution
from wamitrack.data.results.detections import write_detections


def read(tmp_path, text, reader=read_points):
    (tmp_path / "labels.csv").write_bytes(text.encode())
    return reader(tmp_path / "labels.csv")


@pytest.mark.parametrize(
    "text",
    [
        "frame,x,y,moving\n1,2.5,3,1\n2,4,5.25,0\n",
        "\ufeffFrame;X;Y;Moving\r\n1;2,5;3;1\r\n2;4;5,25;0\r\n",
        "Flight 7, north\n\nframe\tx\ty\tmoving\n\n1\t2.5\t3\tTRUE\n\t\t\t\n2\t4\t5.25\tFALSE",
        '"moving", "y", "note", "x", "frame",\n0, 5.25, "a, b", 4, 2.0,\n1, 3, , "2,5", 1,\n',
        "frame x y moving\n1   2.5 3 1\n# a comment\nframe x y moving\n2 4 5.25 0\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    table = read(tmp_path, text)
    assert (table.frame.tolist(), table.xy.tolist(), table.moving.tolist()) == (
        [1, 2],
        [[2.5, 3], [4, 5.25]],
        [True, False],
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2,3\n", "no header line"),
        ("frame,x,y\n1,2,3\n1,,3\n", "line 3: x is missing"),
        ("frame,x,y\n1,nan,3\n", "line 2: x is nan"),
        ("frame,x,y\n#N/A,2,3\n", "line 2: frame is '#N/A'"),
        ("frame,x,y\n1.5,2,3\n", "line 2: frame is 1.5"),
        ("frame,x,y\n1,2,5,3,5\n", "decimal comma"),
        ("frame,x,y,moving\n1,2,3,2\n", "must be 1 or 0"),
        ('frame,x,y\n1,950,"11,500"\n', "'11,500' may have a decimal comma or a thousands mark"),
        ("frame;x;y\n1;950,5;3\n1;1.152;4\n", "line 3: '1.152' may have a thousands mark"),
        ("frame;x;y;score\n1.000;950;3;0,5\n", "line 2: '1.000' may have a thousands mark"),
        ("frame;x;y\n1;964;80\n2;1.020;80\n", "line 3: '1.020' may have a thousands mark"),
        ("frame\tx\ty\n1\t1.104\t2.016\n", "line 2: '1.104' may have a thousands mark"),
        ("frame,x,y,score\n1,992,80,0.5\n\n2,1.006,80,0.5\n", "line 4: '1.006' may have a thousands mark"),
        ("1;1;1.006;80;4;4\n", "line 1: '1.006' may have a thousands mark"),
        ("frame,id,xmin,ymin,xmax,ymax\n1,1,5,5,9,9\n", "rename the columns"),
        ("frame,x,y,X\n", "two columns are named x"),
    ],
)
def test_a_faulty_table_gets_its_line_and_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"labels\.csv.*{message}"):
        read(tmp_path, text)


@given(
    st.lists(
        st.lists(st.tuples(st.integers(0, 2_000_000), st.integers(0, 2_000_000), st.booleans()), max_size=4),
        max_size=5,
    )
)
def test_detections_survive_being_written_and_read(tmp_path_factory, frames):
    path, arrays = (
        tmp_path_factory.mktemp("csv") / "found.csv",
        [np.array(rows).reshape(-1, 3) for rows in frames],
    )
    write_detections(
        (Detections(n, a[:, :2] / 100, np.ones(len(a)), a[:, 2] == 1, True) for n, a in enumerate(arrays, 1)),
        path,
        Resolution(),
    )
    table = read_points(path)
    for n, rows in enumerate(arrays, 1):
        np.testing.assert_allclose(
            np.c_[table.in_frame(n).xy * 100, table.in_frame(n).moving], rows, atol=1e-6
        )


@pytest.mark.parametrize(
    "text",
    [
        "1,2,3.5,4\nNaN,NaN,NaN,NaN\n",
        "\ufeff1 2  3.5 4\r\nnan nan nan nan\r\n\r\n",
        "left;top;width;height\n1;2;3,5;4\nNaN;NaN;NaN;NaN",
        "1\t2\t3.5\t4\nNaN\tNaN\tNaN\tNaN\n",
    ],
)
def test_boxes_read_the_same_however_they_were_saved(tmp_path, text):
    np.testing.assert_array_equal(read(tmp_path, text, read_boxes), [[1, 2, 3.5, 4], [np.nan] * 4])


def test_a_line_that_is_no_box_is_named(tmp_path):
    with pytest.raises(InputError, match="line 2: expected four numbers"):
        read(tmp_path, "1,2,3,4\n1,2,3\n", read_boxes)


@pytest.mark.parametrize(
    ("rows", "x"),
    [
        ("1;1.152;3.5", 1.152),
        ("1;1.152;1200", 1.152),
        ("1;12.500;30.250", 12.5),
        ("1;1.152;3\n2;964.125;3", 1.152),
        ("1,1.152,3", 1.152),
    ],
)
def test_a_point_before_three_digits_is_a_decimal_one_where_other_numbers_show_it(tmp_path, rows, x):
    header = "frame;x;y" if ";" in rows else "frame,x,y"
    assert read(tmp_path, f"{header}\n{rows}\n").xy[0, 0] == x


@pytest.mark.parametrize("line", ["1.152;2,5;3;4", "1.152;80;3;4"])
def test_a_box_that_may_have_a_thousands_mark_is_refused(tmp_path, line):
    with pytest.raises(InputError, match=r"line 1: '1\.152' may have a thousands mark"):
        read(tmp_path, f"{line}\n", read_boxes)


def test_tracks_may_leave_their_times_speeds_and_ground_positions_empty(tmp_path, monkeypatch):
    monkeypatch.delattr(Table, "_parse")  # such files are long, and must not be read cell by cell
    names = ["time", "ground_x", "ground_y", "speed_kmh", "segment"]
    text = f"frame,id,x,y,{','.join(names)}\n1,1,5,6,,,,,1\n2,1,7,6,0.5,7,6,36,2\n"
    extras = read(tmp_path, text, lambda path: read_points(path, extras=lambda _: names)).extras
    np.testing.assert_array_equal(np.array(list(extras.values())).T, [[np.nan] * 4 + [1], [0.5, 7, 6, 36, 2]])
