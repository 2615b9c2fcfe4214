import pickle
import shlex

import numpy as np
import pytest
from videos import (
    FPS,
    assert_same_in_any_order,
    in_order,
    number_on,
    numbered,
    times,
    write,
)

from wamitrack import InputError, open_sequence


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
