"""Small sound, video and SOFA files for tests."""

import av
import h5py
import numpy as np
import soundfile

from backend.methods.swansphere.spatial.ambisonics import encode, unit_vector

RATE = 16_000


def noise(seconds=0.5, seed=0, rate=RATE):
    return (0.1 * np.random.default_rng(seed).standard_normal(round(seconds * rate))).astype(np.float32)


def source(azimuth, elevation=0, seconds=0.5, seed=0, rate=RATE):
    return encode(noise(seconds, seed, rate), unit_vector(azimuth, elevation))


def write_audio(path, samples, rate=RATE, **how):
    soundfile.write(path, np.atleast_2d(samples).T, rate, **how)
    return path


def write_movie(path, *, shades=(), size=(64, 32), tracks=(), codec="aac", options=None):
    """Flat grey frames at 10 a second, and audio tracks of (samples, layout) at 48 kHz."""
    with av.open(str(path), "w", options=options or {}) as container:
        video = (
            container.add_stream("libvpx" if path.suffix == ".webm" else "libx264", 10)
            if len(shades)
            else None
        )
        streams = [container.add_stream(codec, 48_000, layout=layout) for _, layout in tracks]
        if video:
            video.width, video.height = size
        for shade in shades:
            pixels = np.full((size[1], size[0], 3), shade, np.uint8)
            container.mux(video.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        if video:
            container.mux(video.encode())
        for stream, (samples, layout) in zip(streams, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(samples.T.reshape(1, -1).copy(), format="flt", layout=layout)
            frame.sample_rate, frame.pts = 48_000, 0
            container.mux(stream.encode(frame))
            container.mux(stream.encode())
    return path


def write_sofa(path, directions, *, cartesian=True, swap=False, **datasets):
    """A head whose nearer ear is louder, and 4 samples earlier through `Data.Delay`."""
    sides = directions[:, 1:2] * ([-1, 1] if swap else [1, -1])
    impulses = np.zeros((len(directions), 2, 32))
    impulses[..., 8] = 1 + 0.6 * sides
    azimuth = np.degrees(np.arctan2(directions[:, 1], directions[:, 0])) % 360
    spherical = np.column_stack(
        [azimuth, np.degrees(np.arcsin(directions[:, 2])), np.full(len(azimuth), 1.5)]
    )
    values = {
        "Data.IR": impulses,
        "Data.SamplingRate": [float(RATE)],
        "Data.Delay": 2 - 2 * sides,
        "SourcePosition": 1.5 * directions if cartesian else spherical,
    } | datasets
    with h5py.File(path, "w") as file:
        for key, value in values.items():
            if value is not None:
                file[key] = value
        file["SourcePosition"].attrs["Type"] = "cartesian" if cartesian else "spherical"
    return path
