"""Learning each vehicle's length, width and angle, from oriented boxes and from upright ones."""

import torch
from torch import Tensor

from wamitrack.networks.architecture import SIZE_STRIDE
from wamitrack.objectives.batches import Points

# A size is taught at these shares of a vehicle's length from its centre, since its peak may lie there.
TAUGHT_ALONG = (-0.15, 0.0, 0.15)
# An upright box this many times longer than wide holds a vehicle that lies along it.
ALIGNED_ASPECT = 1.8
# A box this many times longer than wide has an angle to speak of; a square has none.
CLEAR_ASPECT = 1.5


def size_loss(maps: Tensor, points: Points) -> tuple[Tensor, Tensor]:
    """Return the summed loss of (images, 4, height, width) size maps, and the number of vehicles in it.

    An upright box says only how far its vehicle reaches along its two sides, so that is what is compared.
    """
    if points.sizes is None:
        return maps.sum() * 0, maps.new_zeros(())
    side = maps.shape[-1] * SIZE_STRIDE
    inside = ((points.xy >= 0) & (points.xy < side - 1)).all(dim=1)
    # A point has no size, and a box that was clicked and not dragged has none with a logarithm.
    points = points.where(inside & ~points.doubtful & (points.sizes[:, :2] > 0).all(dim=1))
    assert points.sizes is not None and points.oriented is not None
    length, width, angle = (
        points.sizes[:, 0, None],
        points.sizes[:, 1, None],
        points.sizes[:, 2, None].deg2rad(),
    )
    along = length * length.new_tensor(TAUGHT_ALONG)
    x, y = points.xy[:, :1] + along * angle.sin(), points.xy[:, 1:] - along * angle.cos()
    column, row = (((each + 0.5) / SIZE_STRIDE).long().clamp(0, maps.shape[-1] - 1) for each in (x, y))
    log_length, log_width, cos, sin = maps[points.image[:, None], :, row, column].float().unbind(dim=-1)
    oriented = points.oriented[:, None] | (length > ALIGNED_ASPECT * width)
    turn = torch.where(oriented, 0, torch.atan2(sin, cos).detach() / 2 - angle)
    straight, askew = turn.cos().abs(), turn.sin().abs()
    reach_along = log_length.exp() * straight + log_width.exp() * askew
    reach_across = log_length.exp() * askew + log_width.exp() * straight
    extents = (reach_along / length).log().abs() + (reach_across / width).log().abs()
    facing = (cos - (2 * angle).cos()).abs() + (sin - (2 * angle).sin()).abs()
    clarity = oriented * ((length / width - 1) / (CLEAR_ASPECT - 1)).clamp(0, 1)
    return (extents + clarity * facing / 2).mean(dim=1).sum(), maps.new_tensor(float(len(length)))
