import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wamitrack.preprocessing.warping import UNIT_SQUARE, Sampler, locate

SIZE = 16
FRAME = cv2.GaussianBlur(np.random.default_rng(0).integers(1, 256, (30, 40), np.uint8), (0, 0), 1)


@pytest.mark.parametrize("depth", [np.uint8, np.uint16, np.float32])
@given(
    st.sampled_from([cv2.INTER_LINEAR, cv2.INTER_CUBIC]),
    st.tuples(st.floats(-3, 27), st.floats(-3, 17)),
    st.sampled_from([0, 0.02, 2]),
)
def test_a_square_is_its_quadrilateral_of_the_frame_whether_shifted_or_warped(depth, kernel, start, skew):
    square = UNIT_SQUARE * (SIZE - 1)
    quad = square + np.array(start) + np.random.default_rng(1).uniform(-skew, skew, (4, 2))
    ((patch,),) = locate([FRAME.astype(depth)], quad[None, None], SIZE)
    found, valid = np.empty((SIZE, SIZE), np.float32), np.ones((SIZE, SIZE), bool)
    is_whole = Sampler(kernel, 0.01, -1, zero_is_no_data=True).fill(patch, found, valid)

    homography, flags = cv2.getPerspectiveTransform(square, quad.astype(np.float32)), cv2.WARP_INVERSE_MAP
    wanted = cv2.warpPerspective(
        FRAME * np.float32(0.01) - 1, homography, (SIZE, SIZE), None, flags | kernel, cv2.BORDER_REPLICATE
    )
    np.testing.assert_allclose(found, wanted, atol=0.025)
    assert is_whole == ((quad >= -0.5) & (quad <= (39.5, 29.5))).all()
    assert bool(patch.shift) == (skew < 1 and ((quad >= 0) & (quad <= (39, 29))).all())
