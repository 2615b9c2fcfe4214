import cv2
import numpy as np
import pytest

from footage import texture
from wamitrack.detection.on_device import DeviceFrames
from wamitrack.geometry.pixels import translation
from wamitrack.preprocessing.clips import ClipBuilder, frame_spacing
from wamitrack.preprocessing.frames import STRIP_ROWS, Frame, working_scale
from wamitrack.preprocessing.registration import Motion

GROUND = texture(400, 200) + np.random.default_rng(0).random((200, 400))  # finer than 8 bits


class Pan:
    """The view moves 10 px to the right in each frame, and the gain rises."""

    def __init__(self, count, cut_after=None, depth=lambda image: image):
        self.frames = [Frame(depth(GROUND[:, 10 * n : 10 * n + 200] * (1 + 0.1 * n))) for n in range(count)]
        self.cut_after = cut_after

    def __len__(self):
        return len(self.frames)

    def frame(self, index):
        return self.frames[index]

    def original(self, index):
        return index

    def motion(self, earlier, later):
        if self.cut_after is not None and earlier <= self.cut_after < later:
            return None
        return Motion(translation(-10 * (later - earlier), 0), (1 + 0.1 * earlier) / (1 + 0.1 * later))


@pytest.mark.parametrize(
    ("footage", "index", "spacing", "expected"),
    [
        (Pan(9), 4, 1, [2, 3, 4, 5, 6]),
        (Pan(9), 4, 2, [0, 2, 4, 6, 8]),
        (Pan(9), 0, 1, [4, 3, 0, 1, 2]),
        (Pan(9), 7, 1, [5, 6, 7, 8, 4]),
        (Pan(2), 0, 1, [1, 1, 0, 1, 1]),
        (Pan(2), 1, 12, [0, 0, 1, 0, 0]),
        (Pan(9, cut_after=4), 4, 1, [2, 3, 4, 1, 0]),
    ],
)
def test_a_clip_takes_the_nearest_registered_frames(footage, index, spacing, expected):
    assert [view.index for view in ClipBuilder.around(footage, index, 5, spacing).views] == expected


def test_a_frame_cut_off_from_all_others_has_no_clip():
    assert ClipBuilder.around(Pan(3, cut_after=1), 2, 5) is None


@pytest.mark.parametrize("reduction", [1, 2])
def test_still_ground_is_the_same_in_every_frame_of_a_clip(reduction):
    frames = ClipBuilder.around(Pan(5), 2, 5).cut(np.array([[30, 20]]), 48, reduction).frames[0]
    assert frames[2].std() > 0.05
    np.testing.assert_allclose(frames, frames[[2] * 5], atol=1e-3)


def test_pixels_that_a_frame_does_not_reach_are_marked_and_show_no_change():
    clips = ClipBuilder.around(Pan(5), 2, 5).cut(np.array([[-8, 50]]), 48)
    assert (~clips.valid[0]).sum(axis=2)[:, 0].tolist() == [8, 8, 8, 18, 28]
    np.testing.assert_allclose(clips.frames[0], clips.frames[0, [2] * 5], atol=1e-3)


def test_bit_depth_does_not_change_a_clip():
    depths = [lambda image: image / 255, lambda image: np.rint(image * 100).astype(np.uint16)]
    low, high = (
        ClipBuilder.around(Pan(5, depth=depth), 2, 5).cut(np.array([[60, 60]]), 64).frames for depth in depths
    )
    np.testing.assert_allclose(low, high, atol=2e-4)


def test_a_scale_hint_shrinks_and_never_enlarges():
    assert [working_scale(gsd, 0.8) for gsd in (0.4, 0.79, 2.0, None)] == [0.5, 1, 1, 1]


def test_fast_video_is_spaced_out():
    assert [frame_spacing(fps) for fps in (None, 1.25, 30)] == [1, 1, 12]


@pytest.mark.parametrize("reduction", [1, 2])
def test_torch_cuts_the_clips_that_opencv_does(reduction):
    footage = Pan(5, depth=lambda image: np.where(np.arange(200) < 30, 0, image + 20))
    turn = np.vstack([cv2.getRotationMatrix2D((90, 90), 2, 1.01), [0, 0, 1]])
    footage.motion = lambda earlier, later: Motion(translation(-9.6, 0.3) @ turn, 0.9, 4)
    builder, corners = (
        ClipBuilder.around(footage, 2, 5),
        np.array([[-8, -8], [20, 30], [160 // reduction, 50]]),
    )
    expected = builder.cut(corners, 48, reduction)
    frames, valid = DeviceFrames("cpu").cut(builder, corners, 48, reduction)
    assert 0.3 < expected.valid.mean() < 0.9
    assert (valid.numpy() != expected.valid).mean() < 0.005
    assert np.quantile(np.abs(frames.numpy() - expected.frames), 0.99) < 0.005


@pytest.mark.parametrize("height", [17, 2 * STRIP_ROWS, 2 * STRIP_ROWS + 3, 4 * STRIP_ROWS + 1])
def test_a_reduced_frame_has_no_seams(height):
    pixels = np.random.default_rng(height).integers(0, 256, (height, 21), np.uint8)
    smooth = cv2.GaussianBlur(pixels[: height // 2 * 2, :20], (3, 3), 0)
    whole = cv2.resize(smooth, (10, height // 2), interpolation=cv2.INTER_AREA)
    np.testing.assert_array_equal(Frame(pixels).reduced(2), whole)
