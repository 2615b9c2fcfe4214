import threading

import av
import numpy as np
import pytest

from footage import texture, write_frames, write_video
from wamitrack import InputError, open_sequence
from wamitrack.data.datasets import find_dataset
from wamitrack.geometry.pixels import Window


def shades(count):
    return [np.full((48, 64), 20 + 5 * n, np.uint8) for n in range(count)]


def test_frames_come_in_natural_order_whatever_their_case_and_company(tmp_path):
    folder = write_frames(tmp_path / "vol été", shades(3), ["f9.PNG", "F10.png", "f11.png"])
    for stray in ("Thumbs.db", "._f2.png", "notes.txt"):
        (folder / stray).write_text("not a frame")
    sequence = open_sequence(folder)
    assert [sequence.read(n)[0, 0] for n in sequence.numbers] == [20, 25, 30]


def test_a_range_and_a_stride_keep_the_frames_numbers(tmp_path):
    sequence = open_sequence(write_frames(tmp_path, shades(9)), frames="3:8", stride=2)
    assert {n: sequence.read(n)[0, 0] for n in sequence.numbers} == {3: 30, 5: 40, 7: 50}


def test_a_glob_picks_its_files(tmp_path):
    write_frames(tmp_path, shades(3), ["a1.png", "b1.png", "a2.png"])
    sequence = open_sequence(tmp_path / "a*.png")
    assert [sequence.read(n)[0, 0] for n in sequence.numbers] == [20, 30]


def test_a_window_is_that_part_of_the_frame(tmp_path):
    image = texture(80, 70)
    np.testing.assert_array_equal(
        open_sequence(write_frames(tmp_path, [image])).read(1, Window(5, 7, 20, 10)), image[7:17, 5:25]
    )


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "libx264"),
        ("a.mkv", "libx264"),
        ("a.ts", "libx264"),
        ("a.avi", "mpeg4"),
        ("a.h264", "libx264"),
    ],
)
def test_video_frames_are_the_same_in_any_order(tmp_path, name, codec):
    sequence = open_sequence(write_video(tmp_path / name, shades(40), codec=codec, g="6", bf="2", qmax="3"))
    assert len(sequence) == 40
    for number in [*np.random.default_rng(0).permutation(40) + 1, 7, 7, 8]:
        assert abs(sequence.read(int(number)).mean() - (15 + 5 * number)) < 2.4


def test_an_mp4_that_has_lost_its_index_is_refused(tmp_path):
    path = write_video(tmp_path / "a.mp4", [texture(96, 96, n) for n in range(12)])
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=r"a\.mp4"):
        open_sequence(path)


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif"])
def test_an_image_cut_short_is_refused(tmp_path, suffix):
    path = write_frames(tmp_path, [texture(200, 200)], [f"1.{suffix}"]) / f"1.{suffix}"
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=rf"1\.{suffix}"):
        open_sequence(tmp_path).read(1)


def test_empty_files_cost_their_own_frames_and_are_named_once(tmp_path, caplog):
    write_frames(tmp_path, shades(8), [f"{n}.jpg" for n in range(1, 9)])
    for number in (1, 4, 5):
        (tmp_path / f"{number}.jpg").write_bytes(b"")
    sequence = open_sequence(tmp_path)
    for _ in range(2):
        frames = {n: image[0, 0] for n, image in sequence.read_each(sequence.read, 2) if image is not None}
    assert frames == {2: 25, 3: 30, 6: 45, 7: 50, 8: 55}
    assert sequence.attempt(sequence.read, 4) is None
    assert (sequence.lost.numbers, sequence.lost.summary()) == ([1, 4, 5], "; 3 frames were unreadable")
    first, second = caplog.messages
    assert "1.jpg" in first and "4.jpg" in second and "frames 4 to 5" in second


@pytest.mark.parametrize(("threads", "ahead"), [(1, 1), (2, 1), (4, 3)])
def test_every_thread_reads_while_the_caller_waits_and_few_frames_are_held_ahead(tmp_path, threads, ahead):
    together, begun = threading.Barrier(threads, timeout=30), []

    def read(number):
        begun.append(number)
        return number <= threads and together.wait()

    frames = open_sequence(write_frames(tmp_path, shades(8))).read_ahead(read, threads)
    assert [next(frames)[0] for _ in range(2)] == [1, 2]
    frames.close()
    assert max(begun) == 2 + ahead


def test_footage_that_is_mostly_unreadable_is_an_error(tmp_path):
    write_frames(tmp_path, shades(5))
    for number in (3, 4, 5):
        (tmp_path / f"000{number}.png").write_bytes(b"")
    sequence = open_sequence(tmp_path)
    with pytest.raises(InputError, match="most of its 5 frames are unreadable"):
        list(sequence.read_each(sequence.read))
    rest = open_sequence(tmp_path, frames=":3")
    assert [image is None for _, image in rest.whole().read_each(rest.whole().read)].count(True) == 3


def test_the_fingerprint_changes_with_any_file(tmp_path):
    before = open_sequence(write_frames(tmp_path, shades(3))).fingerprint()
    assert open_sequence(tmp_path).fingerprint() == before
    write_frames(tmp_path, [texture(64, 48)], ["0002.png"])
    assert open_sequence(tmp_path).fingerprint() != before


@pytest.mark.parametrize("name", ["sequence.json", "Sequence.JSON"])
def test_a_sequence_file_is_read_in_any_case_and_its_unknown_keys_are_named(tmp_path, name, caplog):
    (write_frames(tmp_path, shades(2)) / name).write_text('{"GSD": 0.5, "frame_rate": 2, "fps": null}')
    assert (open_sequence(tmp_path).gsd, open_sequence(tmp_path).fps) == (0.5, None)
    (message,) = caplog.messages
    assert name in message and "'frame_rate'" in message


@pytest.mark.parametrize("text", ['{"gsd": 0.5, "GSD": 1}', '{"gsd": "fine"}', '{"fps": 0}', "[0.5]", "{"])
def test_a_faulty_sequence_file_is_named(tmp_path, text):
    (write_frames(tmp_path, shades(2)) / "sequence.json").write_text(text)
    with pytest.raises(InputError, match=r"sequence\.json: "):
        open_sequence(tmp_path)


def test_a_list_of_images_or_of_folders_is_one_sequence(tmp_path):
    first, second = write_frames(tmp_path / "a", shades(5)[:2]), write_frames(tmp_path / "b", shades(5)[2:])
    for source in ([first, second], sorted(tmp_path.glob("*/*.png"))):
        sequence = open_sequence(source, fps=2)
        assert [image[0, 0] for _, image in sequence.read_each(sequence.read)] == [20, 25, 30, 35, 40]
        assert (sequence.file(3), sequence.seconds(5)) == (second / "0001.png", 2)
    for folder, gsd in ((first, 0.5), (second, 0.2)):
        (folder / "sequence.json").write_text(f'{{"gsd": {gsd}}}')
    with pytest.raises(InputError, match=r"b: states gsd 0\.2, and an earlier part 0\.5"):
        open_sequence([first, second])


def test_a_sequence_folder_states_its_scale_unless_the_user_does(flight):
    assert (open_sequence(flight).gsd, open_sequence(flight, gsd=0.3).gsd) == (0.8, 0.3)


@pytest.mark.parametrize(
    ("fps", "indices"), [(6, [0, 3, 5, 8, 10, 13, 15]), (1, [0, 15]), (60, list(range(16)))]
)
def test_sampling_takes_the_nearest_frame_and_none_twice(chase_data, fps, indices):
    assert find_dataset(chase_data / "val/c").recordings[0].target().sampled(fps).tolist() == indices


def test_a_stream_that_starts_between_keyframes_begins_at_its_first_whole_frame(tmp_path):
    path = write_video(tmp_path / "a.ts", shades(30), g="6", bf="0", sc_threshold="0")
    with av.open(str(path)) as container:
        start = [packet.pos for packet in container.demux()][2]
    path.write_bytes(path.read_bytes()[start:])
    sequence = open_sequence(path)
    assert (len(sequence), sequence.read(1).mean()) == (24, pytest.approx(50, abs=2))
