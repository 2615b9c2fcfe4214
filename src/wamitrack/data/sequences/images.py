"""Reading one image file: OpenCV for everyday formats, and GDAL for those of remote sensing."""

import re
import struct
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from wamitrack.arrays import Array
from wamitrack.data.sequences.no_data import clear_transparent
from wamitrack.errors import UnreadableFrameError
from wamitrack.geometry.pixels import Window

_EVERYDAY = re.compile(r"\.(png|jpe?g|bmp|p[gpn]m|webp)$", re.IGNORECASE)
_RASTER = re.compile(r"\.(g?tiff?|jp2|j2k|nsf|ni?tf(\.r\d)?)$", re.IGNORECASE)
_TURNED = (5, 6, 7, 8)  # the EXIF orientations that swap width and height


def is_raster(path: Path) -> bool:
    return bool(_RASTER.search(path.name))


def is_image(path: Path) -> bool:
    return not path.name.startswith(".") and bool(_EVERYDAY.search(path.name) or is_raster(path))


def read_image(path: Path, window: Window | None = None) -> Array:
    """Return an image in its own depth, grey or BGR, with 0 where it has no data."""
    if is_raster(path):
        from wamitrack.data.sequences.rasters import Raster  # GDAL is slow to import

        return Raster(path).read(window)
    # Only the first mode keeps alpha, and only the second turns a JPEG as its camera was held.
    has_alpha = path.suffix.lower() in (".png", ".webp")
    mode = cv2.IMREAD_UNCHANGED if has_alpha else cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
    try:
        # Decoded from bytes: `imread` pads a truncated JPEG with grey, where `imdecode` fails.
        image = cv2.imdecode(np.fromfile(path, np.uint8), mode)
    except OSError as error:
        raise UnreadableFrameError(f"{path}: cannot be read ({error.strerror})") from error
    except cv2.error:
        image = None
    if image is None:
        raise UnreadableFrameError(f"{path}: not a readable image (damaged, cut short, or over 2^30 pixels)")
    image = window.cut(image).copy() if window else image
    if image.shape[2:] == (4,):
        return clear_transparent(np.ascontiguousarray(image[..., :3]), image[..., 3])
    return image


def image_size(path: Path) -> tuple[int, int]:
    """Return the width and height of what `read_image` gives, from the file's header."""
    if is_raster(path):
        from wamitrack.data.sequences.rasters import Raster

        return Raster(path).size()
    from PIL import BmpImagePlugin, ExifTags, JpegImagePlugin, PngImagePlugin, PpmImagePlugin, WebPImagePlugin

    # `Image.open` refuses a frame of a city, though none of its pixels would be decoded.
    for kind in (
        PngImagePlugin.PngImageFile,
        JpegImagePlugin.JpegImageFile,
        BmpImagePlugin.BmpImageFile,
        PpmImagePlugin.PpmImageFile,
        WebPImagePlugin.WebPImageFile,
    ):
        with suppress(SyntaxError, ValueError, OSError, struct.error), kind(path) as image:
            image.info.pop("xmp", None)  # Pillow takes an orientation from it, and OpenCV does not
            turned = image.format == "JPEG" and image.getexif().get(ExifTags.Base.Orientation) in _TURNED
            return (image.height, image.width) if turned else image.size
    height, width = read_image(path).shape[:2]  # OpenCV passes over damaged metadata
    return width, height
