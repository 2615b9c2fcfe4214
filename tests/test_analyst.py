"""What the analyst's tutorial leans on."""

import numpy as np
import pytest

from footage import read_frames, write_video
from wamitrack import open_sequence
from wamitrack.data.labels import read_points
from wamitrack.data.sequences.georeference import local_metres

SMALL = "--width=200", "--height=160", "--frames=5", "--gsd=0.6", "--hardship=0"


def test_a_simulated_video_holds_the_same_frames(cli, refused, tmp_path):
    for form in ("png", "mp4"):
        cli("simulate", "--out", tmp_path / form, "--format", form, *SMALL)
    video = open_sequence(tmp_path / "mp4")
    assert (len(video), video.store.fps) == (5, 1.5)
    errors = [
        np.abs(video.read(5)[..., 0].astype(int) - image).mean() for image in read_frames(tmp_path / "png")
    ]
    assert errors[4] < min(errors[:4]) / 2
    assert "even --width" in refused("simulate", "--out", tmp_path / "odd", "--format=mp4", "--width=99")


def test_simulated_geotiffs_keep_a_parked_car_in_one_place_while_the_camera_moves(cli, tmp_path):
    cli("simulate", "--out", tmp_path, "--format=geotiff", *SMALL, "--width=400", "--height=400")
    sequence, truth = open_sequence(tmp_path), read_points(tmp_path / "truth.csv")
    first, last = (truth[~truth.moving].in_frame(number) for number in (1, 5))
    _, early, late = np.intersect1d(first.ids, last.ids, return_indices=True)
    before, after = (
        sequence.georeference(1).lonlat(first.xy[early]),
        sequence.georeference(5).lonlat(last.xy[late]),
    )
    assert np.median(np.abs(first.xy[early] - last.xy[late]).max(axis=1)) > 3
    assert np.median(np.abs(local_metres(after, before[0]) - local_metres(before, before[0]))) < 0.1
    assert sequence.georeference(1).gsd() == pytest.approx(0.6, rel=0.1)


def test_a_line_that_nothing_crosses_is_named_with_where_the_tracks_are(cli, tmp_path):
    (tracks := tmp_path / "tracks.csv").write_text("frame,id,x,y\n1,7,0,20\n2,7,90,30\n")
    said = cli(
        "count", tracks, "--line=45,0,45,50", "--line=500,0,500,50", "--out", tmp_path / "counts.csv"
    ).err
    assert "--line 500,0,500,50: no vehicle crosses it; the tracks lie from 0,20 to 90,30" in said
    assert "--line 45" not in said


def test_a_report_keeps_the_tracks_rate_over_the_videos(cli, flight, tmp_path):
    video, tracks = write_video(tmp_path / "a.mp4", read_frames(flight), 25), tmp_path / "tracks.csv"
    cli("track", video, "--fps=1.5", "--detections", flight / "truth.csv", "--out", tracks)
    cli("report", video, "--results", tracks, "--out", tmp_path / "report")
    text = "".join(
        path.read_text("utf-8")
        for path in (tmp_path / "report").glob("*.*")
        if path.suffix in (".js", ".html")
    )
    assert "wamitrack count" in text
    assert "px_per_s" in text
    assert "--fps=25" not in text
