import pickle
import shlex
import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from videos import (
    FPS,
    busy,
    cut_out,
    ground_at,
    number_on,
    numbered,
    overwrite,
    places,
    without_usability_information,
    write,
    write_fields,
)

from wamitrack import InputError, open_sequence
from wamitrack.data.sequences.h264_headers import FieldPairing
from wamitrack.data.sequences.order_counts import OrderCount, display_places, order_counter
from wamitrack.data.sequences.video_packets import ROW, Packets
from wamitrack.errors import UnreadableFrameError
from wamitrack.geometry.pixels import Window
from wamitrack.preprocessing.crops import as_picture
from wamitrack.preprocessing.frames import to_grey


def in_order(sequence):
    return [image for _, image in sequence.read_each(sequence.read)]


def times(sequence):
    return np.array([sequence.seconds(number) for number in sequence.numbers])


def assert_same_in_any_order(sequence, images):
    with sequence.streamed() as threaded:
        for ours, theirs in zip(in_order(threaded), images, strict=True):
            np.testing.assert_array_equal(ours, theirs)
    other = sequence.reopened()
    for index in np.random.default_rng(0).permutation(len(images))[:16].tolist():
        np.testing.assert_array_equal(other.attempt(other.read, index + 1), images[index])


@pytest.fixture
def openings(monkeypatch):
    """Each time that a decoder opens its file."""
    paths, reopen = [], Packets.reopen
    monkeypatch.setattr(Packets, "reopen", lambda packets: paths.append(packets.path) or reopen(packets))
    return paths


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


@pytest.mark.parametrize("name", ["plain.mp4", "bframes.ts", "open.mkv", "plain.avi", "mjpeg.avi"])
@pytest.mark.parametrize("packet", [0, 24, 47])
def test_damage_costs_no_frame_its_number(tmp_path, name, packet):
    path = write(tmp_path / name)
    whole = in_order(open_sequence(path))
    position, size = max(places(path)[max(packet - 3, 0) : packet + 1], key=lambda place: place[1])
    overwrite(path, position + size - 12, 10)
    sequence = open_sequence(path)
    images = in_order(sequence)
    same = [np.array_equal(ours, theirs) for ours, theirs in zip(images, whole, strict=True)]
    assert sum(same) >= 48 - 15 and len(sequence.lost) <= 4
    assert_same_in_any_order(sequence, images)


def test_a_damaged_frame_is_named_and_decoded_once(tmp_path, openings):
    path = write(tmp_path / "plain.mp4")
    for position, size in places(path)[17:24]:
        overwrite(path, position, size)
    sequence = open_sequence(path)
    assert [image is None or number_on(image) for image in in_order(sequence)] == [
        *range(17),
        *[True] * 7,
        *range(24, 48),
    ]
    count = len(openings)
    for number in range(24, 17, -1):
        with pytest.raises(UnreadableFrameError, match=rf"plain\.mp4, frame {number}: is damaged"):
            sequence.read(number)
    assert len(openings) == count <= 3


@pytest.mark.parametrize("name", ["bframes.mp4", "bframes.mkv", "bframes.ts", "hevc.ts", "mjpeg.avi"])
def test_frames_whose_packets_are_destroyed_keep_their_numbers(tmp_path, name):
    path = write(tmp_path / name)
    start, stop = places(path)[15][0], places(path)[20][0]
    overwrite(path, start, stop - start)
    sequence = open_sequence(path)
    images = in_order(sequence.between(40, 48))
    assert (len(sequence), list(map(number_on, images))) == (48, list(range(39, 48)))
    assert sequence.attempt(sequence.read, 19) is None
    np.testing.assert_allclose(times(sequence), np.arange(48) / FPS, atol=1e-3)


@pytest.mark.parametrize("spoil", [overwrite, cut_out])
@pytest.mark.parametrize(
    "name",
    "mpeg2.mxf plain.mxf mpeg2.mpg bframes.mpg mpeg2.m2v plain.h264 bframes.h264 hevc.hevc".split(),  # noqa: SIM905
)
def test_a_loss_moves_no_frame_up_where_few_times_or_none_are_stored(tmp_path, name, spoil):
    path = write(tmp_path / name, picture=busy)
    start, stop = places(path)[15][0], places(path)[17][0]
    spoil(path, start, stop - start)
    sequence = open_sequence(path)
    images = in_order(sequence)
    assert len(sequence) == 48 and 2 <= len(sequence.lost) <= 14
    assert list(map(number_on, images[:10] + images[25:])) == [*range(10), *range(25, 48)]
    np.testing.assert_allclose(times(sequence), np.arange(48) / FPS, atol=1e-3)
    assert_same_in_any_order(sequence, images)


@pytest.mark.parametrize(("name", "header_bytes"), [("bframes.mpg", 0), ("bframes.avi", 8), ("mpeg4.avi", 8)])
def test_a_frame_stored_before_a_loss_and_shown_after_it_keeps_off_its_number(tmp_path, name, header_bytes):
    path = write(tmp_path / name, range(30), picture=busy)
    whole = in_order(open_sequence(path))
    start, stop = places(path)[15][0], places(path)[17][0]
    overwrite(path, start - header_bytes, stop - start)
    for index, image in enumerate(in_order(open_sequence(path))):
        assert image is None or not any(np.array_equal(image, later) for later in whole[index + 1 :])


def places_by_count(values, bits=4, restarts=(0,), keys=()):
    counts = [OrderCount(value % 2**bits, bits, at in restarts) for at, value in enumerate(values)]
    found = display_places(np.array(counts, ROW["order_count"]), np.isin(range(len(counts)), restarts + keys))
    return None if found is None else found.tolist()


@given(st.sets(st.integers(1, 58), min_size=1, max_size=3), st.sampled_from([1, 2]))
def test_counts_that_wrap_and_are_reordered_give_each_frame_its_place(lost, step):
    stored = [0, *(first + later for first in range(1, 61, 3) for later in (2, 0, 1))]
    kept = [place for place in stored if place not in lost]
    assert places_by_count([step * place for place in kept], bits=5) == kept


def test_a_short_jump_of_the_count_at_a_key_frame_is_a_loss_and_any_other_a_splice():
    for first, is_loss in [(22, True), (100, False), (8, False)]:
        counts = [*range(20), *range(first, first + 20)]
        assert places_by_count(counts, bits=8, keys=(20,)) == (counts if is_loss else None)


def test_counts_show_a_lost_restart_and_are_not_believed_where_they_are_odd():
    assert places_by_count([*range(12), *range(2, 12)], bits=10) == [*range(12), *range(14, 24)]
    assert places_by_count([*range(12), *range(12)], restarts=(0, 12)) is None
    assert places_by_count([*range(5), 9, *range(6, 30)]) is None  # a damaged header
    assert places_by_count(np.cumsum([2, 3] * 20), bits=8) is None  # film, with fields repeated
    assert places_by_count(np.cumsum([2, 3] * 2 + [2] * 60), bits=8) is None  # film, and then video


@given(st.sampled_from(["h264", "hevc", "mpeg2video"]), st.lists(st.binary(max_size=40), max_size=4))
def test_the_counters_take_any_bytes(codec, payloads):
    count = order_counter(codec)
    for header in (b"\x67", b"\x42\1", b"\x44\1", b"\x65", b"\x41", b"\2\1", b"\0"):
        for payload in payloads:
            found = count(b"\0\0\1" + header + payload)
            assert 0 <= found.bits <= 16 and 0 <= found.value < 2**17


@pytest.mark.parametrize("name", ["bframes.mp4", "bframes.mkv", "plain.avi", "mjpeg.avi", "vp9.webm"])
def test_a_video_cut_short_loses_its_end_alone(tmp_path, name, caplog):
    path = write(tmp_path / name)
    path.write_bytes(path.read_bytes()[: places(path)[38][0] + 9])
    sequence = open_sequence(path)
    found = {n: number_on(image) for n, image in enumerate(in_order(sequence)) if image is not None}
    assert (len(sequence), len(found), len(sequence.lost)) == (48, 38, 10)
    assert list(found) == list(found.values())
    assert name in caplog.text and "to 48 are passed over" in caplog.text


def test_a_video_with_most_of_it_cut_off_is_an_error(tmp_path):
    path = write(tmp_path / "plain.mp4")
    path.write_bytes(path.read_bytes()[: places(path)[12][0]])
    with pytest.raises(InputError, match=r"plain\.mp4: most of its 48 frames are unreadable"):
        in_order(open_sequence(path))
    assert len(in_order(open_sequence(path, frames=":12"))) == 12


def test_a_flight_in_parts_is_one_sequence(tmp_path):
    moments = {9: range(20), 10: [*range(20, 25), *range(27, 40)], 11: range(40, 50)}
    parts = [
        write(tmp_path / f"bframes{n}.mp4", part, [m - part[0] for m in part]) for n, part in moments.items()
    ]
    (tmp_path / "sequence.json").write_text('{"gsd": 0.3}')
    expected = [moment for part in moments.values() for moment in part]
    for source in (parts, sorted(map(str, parts)), tmp_path / "*.mp4"):
        sequence = pickle.loads(pickle.dumps(open_sequence(source)))
        images = in_order(sequence)
        assert (list(map(number_on, images)), sequence.gsd, sequence.fps) == (expected, 0.3, FPS)
        np.testing.assert_allclose(times(sequence), np.array(expected) / FPS, atol=1e-6)
    assert_same_in_any_order(sequence, images)
    with pytest.raises(InputError, match=r"bframes10\.mp4: is given after .*bframes11\.mp4"):
        open_sequence([parts[0], parts[2], parts[1]])
    named_by_hand = [parts[2].rename(tmp_path / "start.mp4"), parts[1].rename(tmp_path / "end.mp4")]
    assert number_on(open_sequence(named_by_hand, frames="11:").read(11)) == 20


@pytest.mark.parametrize(
    ("other", "message"),
    [({"fps": 50}, "at 50 fps"), ({"picture": lambda moment: numbered(moment)[:32]}, "is 96x32 px")],
)
def test_parts_of_another_size_or_rate_are_refused(tmp_path, other, message):
    parts = [write(tmp_path / "plain1.mp4", range(4)), write(tmp_path / "plain2.mp4", range(4), **other)]
    with pytest.raises(InputError, match=rf"plain2\.mp4: .*{message}"):
        open_sequence(parts)
    with pytest.raises(InputError, match="named twice"):
        open_sequence([parts[0], parts[0]])


def test_the_glob_that_is_suggested_for_several_videos_works_in_a_shell(tmp_path):
    folder = tmp_path / "Bob's $flight [2]"
    folder.mkdir()
    for n in (1, 2):
        write(folder / f"plain{n}.mp4", range(4))
    with pytest.raises(InputError, match="holds 2 videos") as error:
        open_sequence(folder)
    (pattern,) = shlex.split(str(error.value).rpartition(" as ")[2])
    assert len(open_sequence(pattern)) == 8


def test_a_file_with_sound_alone_is_refused(tmp_path):
    with av.open(str(tmp_path / "a.mkv"), "w") as file:
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 4800), np.int16), "s16", "mono")
        silence.sample_rate = 48_000
        file.mux(file.add_stream("mp2", 48_000, layout="mono").encode(silence))
    with pytest.raises(InputError, match=r"a\.mkv: holds no video"):
        open_sequence(tmp_path / "a.mkv")
