"""Footage with random access, by frame and by window.

Everyday images are read whole by OpenCV, rasters by window through GDAL, and video by PyAV. The scale and
the rate come from the first source that states them: the user, `sequence.json`, the data set, and then the
georeference or the video.

- Of a raster's bands, red, green and blue are used if they are named, or else the first three. One that is
  tagged as alpha is a mask only if it is nearly all opaque or clear, since near-infrared is often tagged
  so.
- No data is a declared value, NaN, -9999, a mask, or a block of zeros at least 7 px a side. Zeros count as
  ground in footage whose blacks are clipped.
- A georeference of ground control points is fitted with a homography if there are four or five, or if that
  fits them to a pixel. Otherwise GDAL fits a polynomial.
- A repeated frame gets the results of the frame that it repeats. After 100 repeats the scene is taken to be
  still.
- The parts of a flight are refused if they differ in frame size, in stated scale, or by over 10% in rate.

A video's frames are those that FFmpeg decodes, in display order, after any edit list. Its rate is that of
the median interval, and each frame keeps its time stamp. A stated rate that differs by over 1% spaces the
frames evenly instead. Where the clock goes back, or jumps ahead while the picture hardly changes, time runs
on by one usual interval. In MPEG-PS with frames so small that they share packs, only long gaps are kept.

Damaged video:

- In MP4, MOV, Matroska, MXF, MPEG-TS, MPEG-PS and indexed AVI, destroyed frames keep their numbers. So they
  do in raw H.264, HEVC and MPEG-2, except at a key frame. In FLV, all later frames may be lost. In other
  containers they move up.
- A file that is cut short has its missing end counted, but MPEG-TS, MPEG-PS and raw streams only look
  shorter.
- Frames that are predicted from a damaged one are read as FFmpeg conceals them, so they may be smeared up
  to the next key frame. Some decoders, such as HEVC's and VP9's, do not notice all damage.
"""

from wamitrack.data.sequences.opening import open_frames
from wamitrack.data.sequences.selection import Selection
from wamitrack.data.sequences.sequence import Sequence

__all__ = ["Selection", "Sequence", "open_frames"]
