import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from videos import (
    FPS,
    assert_same_in_any_order,
    busy,
    ground_at,
    in_order,
    number_on,
    times,
    without_usability_information,
    write,
    write_fields,
)

from wamitrack import InputError, open_sequence
from wamitrack.data.sequences.h264_headers import FieldPairing
from wamitrack.data.sequences.video_packets import Packets
from wamitrack.geometry.pixels import Window
from wamitrack.preprocessing.crops import as_picture
from wamitrack.preprocessing.frames import to_grey


@pytest.mark.parametrize(
    "name",
    "bframes.mp4 bframes.mkv bframes.ts bframes.avi bframes.h264 bframes.flv open.mp4 open.ts open.avi"  # noqa: SIM905
    " refresh.mp4 interlaced.m2ts hevc.mp4 hevc.ts mjpeg.avi mpeg2.mpg mpeg2.mxf mpeg4.avi vp9.webm"
    " plain.h264 open.h264 interlaced.h264 hevc.hevc mpeg2.m2v bframes.mpg".split(),
)
def test_any_video_gives_each_frame_under_its_number_in_any_order(tmp_path, name, openings):
    sequence = open_sequence(write(tmp_path / name))
    openings.clear()
    images = in_order(sequence)
    assert (list(map(number_on, images)), sequence.fps, len(openings)) == (list(range(48)), FPS, 1)
    np.testing.assert_allclose(times(sequence), np.arange(48) / FPS, atol=1e-6)
    assert_same_in_any_order(sequence, images)


def test_b_frames_keep_their_order_where_the_header_does_not_announce_them(tmp_path):
    sequence = open_sequence(without_usability_information(write(tmp_path / "bframes.h264")))
    images = in_order(sequence)
    assert list(map(number_on, images)) == list(range(48))
    assert_same_in_any_order(sequence, images)


def test_a_video_is_not_opened_for_its_size_once_any_reader_has_had_its_first_frame(tmp_path, openings):
    sequence = open_sequence(write(tmp_path / "plain.mp4"))
    with sequence.streamed() as reader:
        reader.read(1)
    assert (sequence.size(1), len(openings)) == ((96, 64), 1)


@pytest.mark.parametrize("name", ["plain.ts", "bframes.ts"])
@pytest.mark.parametrize("restart", [0, 490, 510, 600, 2000])
def test_a_clock_that_jumps_changes_no_number_and_no_time(tmp_path, name, restart):
    path = tmp_path / name
    halves = ((range(24), range(500, 524)), (range(24, 48), range(restart, restart + 24)))
    path.write_bytes(b"".join(write(path, *half, picture=ground_at).read_bytes() for half in halves))
    sequence = open_sequence(path)
    images = in_order(sequence)
    ground = np.array([ground_at(moment) for moment in range(48)], float)
    assert [np.abs(ground - image[..., 0]).sum((1, 2)).argmin() for image in images] == list(range(48))
    np.testing.assert_allclose(times(sequence), np.arange(48) / FPS, atol=1e-6)
    assert_same_in_any_order(sequence, images)


def test_a_clock_that_jumps_in_a_file_is_seen_by_its_pictures(tmp_path):
    path = write(tmp_path / "bframes.mkv", range(48), [*range(20), *range(95, 123)], ground_at)
    np.testing.assert_allclose(times(open_sequence(path)), np.arange(48) / FPS, atol=1e-6)


@pytest.mark.parametrize(
    "steps",
    [[2] * 9 + [6] + [2] * 11, [2, 3] * 10, [4] * 12 + [2] * 8],
    ids=["dropped", "pulldown", "variable"],
)
def test_frames_of_a_program_stream_keep_their_uneven_times(tmp_path, steps):
    moments = np.cumsum([0, *steps])
    sequence = open_sequence(write(tmp_path / "plain.mpg", moments.tolist(), picture=busy, fps=50))
    np.testing.assert_allclose(times(sequence), moments / 50, atol=1e-3)


def test_a_program_streams_padding_and_end_code_are_no_damage(tmp_path):
    path = write(tmp_path / "mpeg2.mpg", range(12), picture=busy)
    whole = path.read_bytes()
    for between, is_damage in [
        (b"\0\0\1\xb9", False),
        (bytes(20), False),
        (bytes(2344), False),
        (bytes(2048), True),
    ]:
        path.write_bytes(whole + between + whole)
        packets = Packets.read(path)
        assert any(map(packets.destroyed_bytes, range(1, len(packets.rows)))) == is_damage


def test_raw_streams_that_count_differently_are_joined_with_no_loss(tmp_path):
    first = write(tmp_path / "bframes.h264", range(5)).read_bytes()
    path = write(tmp_path / "plain.h264", range(5, 60))
    path.write_bytes(first + path.read_bytes())
    assert list(map(number_on, in_order(open_sequence(path)))) == list(range(60))


@pytest.mark.parametrize("name", ["open.h264", "refresh.h264", "hevc.hevc"])
def test_a_raw_stream_that_is_spliced_at_a_key_frame_gains_no_frames(tmp_path, name):
    path = write(tmp_path / name)
    rows, whole = Packets.read(path).rows, path.read_bytes()
    key = np.flatnonzero(rows["is_key"])[2]
    path.write_bytes(whole + whole[rows["position"][key] :])
    assert len(open_sequence(path)) == 2 * len(rows) - key


@pytest.mark.parametrize("name", ["bframes.mp4", "bframes.mkv", "bframes.ts", "mjpeg.avi"])
def test_frames_that_were_dropped_leave_their_gap_in_time(tmp_path, name):
    moments = [*range(10), *range(12, 24), *range(700, 720)]
    path = write(tmp_path / name, moments, picture=ground_at, sound=name.endswith(("mkv", "ts")))
    for stated in (None, FPS):
        sequence = open_sequence(path, fps=stated)
        assert sequence.fps == FPS
        np.testing.assert_allclose(times(sequence), np.array(moments) / FPS, atol=1e-3)


@pytest.mark.parametrize("fps", [30, Fraction(30_000, 1001), 60])
def test_stamps_in_whole_milliseconds_give_the_exact_rate(tmp_path, fps):
    assert open_sequence(write(tmp_path / "plain.mkv", fps=fps)).fps == pytest.approx(float(fps), rel=1e-9)


@pytest.mark.parametrize(("first", "count"), [(0, 20), (17, 20)])
def test_an_edit_list_trims_a_video(tmp_path, first, count):
    path = write(tmp_path / "bframes.mp4")
    data = bytearray(path.read_bytes())
    movie_scale, track_scale = (
        struct.unpack_from(">I", data, data.find(box) + 16)[0] for box in (b"mvhd", b"mdhd")
    )
    at = data.find(b"elst") + 12
    start = struct.unpack_from(">I", data, at + 4)[0] + first * track_scale // FPS
    struct.pack_into(">II", data, at, count * movie_scale // FPS, start)
    path.write_bytes(data)
    sequence = open_sequence(path)
    images = in_order(sequence)
    assert list(map(number_on, images)) == list(range(first, first + count))
    assert_same_in_any_order(sequence, images)


@pytest.mark.parametrize("name", ["a.ts", "a.mp4", "a.h264"])
@pytest.mark.parametrize("as_fields", [[1] * 14, [1, 0, 0, 1, 1, 0, 1] * 2])
def test_two_fields_are_one_frame(tmp_path, name, as_fields):
    shades = range(30, 240, 15)
    sequence = open_sequence(write_fields(tmp_path / name, shades, as_fields))
    images = in_order(sequence)
    assert [image.mean() for image in images] == pytest.approx((np.array(shades) - 16) * 255 / 219, abs=2)
    assert name == "a.h264" or sequence.fps == FPS
    assert_same_in_any_order(sequence, images)


def test_the_field_parser_takes_any_bytes():
    rng = np.random.default_rng(0)
    pairings = [FieldPairing.of(b"\0\0\1\x67\x64" + rng.bytes(rng.integers(40))) for _ in range(300)]
    for pairing in filter(None, pairings):
        assert not pairing.is_second_field(b"\0\0\1\x65" + rng.bytes(rng.integers(12)))
    assert any(pairings)


@pytest.mark.parametrize("name", ["a.mp4", "a.mov", "a.mkv"])
@pytest.mark.parametrize("is_announced", [True, False])
def test_b_frames_with_stamps_in_decoding_order_come_in_display_order(tmp_path, name, is_announced):
    source = write(tmp_path / "bframes.h264")
    if not is_announced:
        without_usability_information(source)
    with av.open(str(source)) as raw, av.open(str(tmp_path / name), "w") as file:
        stream = file.add_stream_from_template(raw.streams.video[0])
        for stamp, packet in zip(range(48), raw.demux(), strict=False):
            packet.stream, packet.time_base = stream, Fraction(1, FPS)
            packet.pts, packet.dts, packet.duration = stamp, stamp, 1
            file.mux(packet)
    sequence = open_sequence(tmp_path / name)
    images = in_order(sequence)
    assert list(map(number_on, images)) == list(range(48))
    assert_same_in_any_order(sequence, images)


@pytest.mark.parametrize("name", ["bframes.mp4", "mjpeg.avi", "hevc.mp4"])
def test_luma_is_the_pictures_brightness(tmp_path, name):
    sequence = open_sequence(write(tmp_path / name, range(3), picture=lambda n: ground_at(n)[:, :90].copy()))
    for window in (None, Window(10, 20, 100, 30)):
        luma, grey = (to_grey(read(2, window)) for read in (sequence.read_luma, sequence.read))
        assert luma.shape == grey.shape and np.corrcoef(luma.ravel(), grey.ravel())[0, 1] > 0.999


def test_tags_need_not_be_utf8(tmp_path):
    path = write(tmp_path / "mpeg4.avi", range(4))
    path.write_bytes(path.read_bytes().replace(b"Lavf", "Été!".encode("latin-1")))
    assert number_on(open_sequence(path).read(4)) == 3


def test_ten_bit_video_keeps_its_colour_and_its_depth(tmp_path):
    def colours(moment):
        return np.kron(
            np.array([[[200, 60, 40], [40, 50, 210], [3, 3, 3], [250, 250, 250]]]), np.ones((64, 32, 1))
        ).astype(np.uint8)

    image = open_sequence(write(tmp_path / "hevc.mp4", range(2), picture=colours)).read(1)
    assert image.dtype == np.uint16
    middles = np.s_[32, 16::32]
    np.testing.assert_allclose(as_picture(image)[middles], colours(0)[middles], atol=8)
    np.testing.assert_allclose(to_grey(image)[middles] / 257, to_grey(colours(0))[middles], atol=3)


def test_a_file_with_sound_alone_is_refused(tmp_path):
    with av.open(str(tmp_path / "a.mkv"), "w") as file:
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 4800), np.int16), "s16", "mono")
        silence.sample_rate = 48_000
        file.mux(file.add_stream("mp2", 48_000, layout="mono").encode(silence))
    with pytest.raises(InputError, match=r"a\.mkv: holds no video"):
        open_sequence(tmp_path / "a.mkv")
