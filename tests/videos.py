"""Small videos whose frames show their own numbers, and ways to read and to spoil them."""

import re
from fractions import Fraction

import av
import cv2
import numpy as np

FPS = 25
GROUND = cv2.GaussianBlur(np.random.default_rng(0).random((64, 1200)), (0, 0), 2)
GROUND = cv2.normalize(GROUND, None, 0, 255, cv2.NORM_MINMAX).astype(np.uint8)


def x264(parameters):
    return "libx264", "yuv420p", {"g": "12", "x264-params": f"scenecut=0:b-adapt=0:{parameters}"}


# By a file's stem: the encoder, its pixel format and its options.
CODINGS = {
    "plain": x264("bframes=0"),
    "bframes": x264("bframes=3"),
    "open": x264("bframes=3:open-gop=1"),
    "refresh": x264("bframes=0:intra-refresh=1"),
    "interlaced": x264("bframes=2:interlaced=1:cqm=jvt"),
    "hevc": ("libx265", "yuv420p10le", {"x265-params": "keyint=12:scenecut=0:log-level=none:pools=none"}),
    "mjpeg": ("mjpeg", "yuvj420p", {}),
    "mpeg2": ("mpeg2video", "yuv420p", {"g": "12", "bf": "2"}),
    "mpeg4": ("mpeg4", "yuv420p", {"g": "12", "bf": "2"}),
    "vp9": ("libvpx-vp9", "yuv420p", {"g": "12", "cpu-used": "8"}),
}


def ground_at(moment):
    """What a camera that flies a pixel a frame sees."""
    return GROUND[:, moment : moment + 96].copy()


def numbered(moment):
    image = ground_at(moment)
    image[:16] = np.repeat([40 + 170 * (moment >> bit & 1) for bit in range(6)], 16)
    return image


def number_on(image):
    return sum(
        int(image[4:12, 16 * bit + 4 : 16 * bit + 12].mean() > np.iinfo(image.dtype).max / 2) << bit
        for bit in range(6)
    )


def busy(moment):
    """Its frames are as large as real ones, of which no two share a pack of a program stream."""
    return np.vstack([numbered(moment), np.random.default_rng(moment).integers(0, 255, (160, 96), np.uint8)])


def write(path, moments=range(48), stamps=None, picture=numbered, fps=FPS, sound=False):
    """`stamps` are in frames, and by default the moments themselves."""
    codec, pixel_format, options = CODINGS[re.match("mpeg.|vp9|[a-z]+", path.stem)[0]]
    with av.open(str(path), "w", options={"movflags": "faststart"} if path.suffix == ".mp4" else {}) as file:
        height, width = picture(0).shape[:2]
        stream = file.add_stream(codec, fps, options, width=width, height=height, pix_fmt=pixel_format)
        audio = file.add_stream("mp2", 48_000, layout="mono") if sound else None
        for moment, stamp in zip(moments, stamps or moments, strict=True):
            image = picture(moment)
            frame = av.VideoFrame.from_ndarray(image, "gray" if image.ndim == 2 else "bgr24")
            frame.pts, frame.time_base = stamp, 1 / Fraction(fps)
            file.mux(stream.encode(frame))
            if audio:
                silence = av.AudioFrame.from_ndarray(np.zeros((1, 48_000 // fps), np.int16), "s16", "mono")
                silence.sample_rate, silence.pts = 48_000, stamp * 48_000 // fps
                file.mux(audio.encode(silence))
        file.mux(stream.encode())
    return path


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


def places(path):
    """Each packet's position and size, in decoding order."""
    with av.open(str(path)) as file:
        return [(packet.pos, packet.size) for packet in file.demux(video=0) if packet.size]


def overwrite(path, at, count):
    data = bytearray(path.read_bytes())
    data[at : at + count] = b"\xff" * count
    path.write_bytes(data)


def cut_out(path, at, count):
    data = path.read_bytes()
    path.write_bytes(data[:at] + data[at + count :])


def _golomb(value):
    return f"{value + 1:b}".zfill(2 * (value + 1).bit_length() - 1)


def _unit(header, bits):
    bits += "1" + "0" * (-(len(bits) + 1) % 8)
    payload = int(bits, 2).to_bytes(len(bits) // 8)
    return b"\0\0\0\1" + bytes([header]) + re.sub(b"\0\0(?=[\0-\3])", b"\0\0\3", payload)


def without_usability_information(path):
    """End a raw x264 stream's sequence parameters before the part that says how its frames are reordered."""

    def shortened(unit):
        bits = "".join(f"{byte:08b}" for byte in unit[1].replace(b"\0\0\3", b"\0\0"))
        size = _golomb(96 // 16 - 1) + _golomb(64 // 16 - 1) + "110"  # whole frames, not cropped
        return _unit(0x67, bits[: bits.index(size, 24) + len(size)] + "0")

    path.write_bytes(re.sub(b"(?s)\0\0\0\1\x67(.*?)(?=\0\0\0\1)", shortened, path.read_bytes()))
    return path


def write_fields(path, shades, as_fields):
    """H.264 of a flat 16x32 frame for each shade, as two fields or whole. x264 cannot write fields."""
    parameters = _unit(
        0x67, f"{77:08b}{0:08b}{30:08b}" + "".join(map(_golomb, (0, 0, 2, 1))) + "0" + "11" + "0" + "0100"
    )
    parameters += _unit(0x68, "11" + "00" + "111" + "000" + "111" + "000")

    def picture(shade, number, field):
        is_idr = number == 0 and field != 1
        bits = (
            _golomb(0) + _golomb(7) + _golomb(0) + f"{number:04b}" + ("0" if field is None else f"1{field}")
        )
        bits += (_golomb(shade % 2) + "00" if is_idr else "0") + _golomb(0)
        for _ in range(2 if field is None else 1):  # macroblocks of raw samples
            bits += _golomb(25)
            bits += "0" * (-len(bits) % 8) + f"{shade:08b}" * 256 + f"{128:08b}" * 128
        return parameters + _unit(0x65, bits) if is_idr else _unit(0x61, bits)

    raw = path.with_suffix(".h264")
    pictures = [(n, field) for n, split in enumerate(as_fields) for field in ((0, 1) if split else (None,))]
    raw.write_bytes(b"".join(picture(shades[n], n % 4, field) for n, field in pictures))
    if path != raw:
        with av.open(str(raw)) as source, av.open(str(path), "w") as file:
            stream = file.add_stream_from_template(source.streams.video[0])
            for packet, (n, field) in zip(source.demux(), pictures, strict=False):
                packet.stream, packet.time_base = stream, Fraction(1, 2 * FPS)
                packet.pts = packet.dts = 2 * n + (field or 0)
                packet.duration = 2 if field is None else 1
                file.mux(packet)
    return path
