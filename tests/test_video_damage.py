import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from videos import (
    FPS,
    assert_same_in_any_order,
    busy,
    cut_out,
    in_order,
    number_on,
    overwrite,
    places,
    times,
    write,
)

from wamitrack import InputError, open_sequence
from wamitrack.data.sequences.order_counts import OrderCount, display_places, order_counter
from wamitrack.data.sequences.video_packets import ROW
from wamitrack.errors import UnreadableFrameError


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
