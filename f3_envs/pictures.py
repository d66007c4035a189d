"""Turning frames into picture files."""

import io
from collections.abc import Iterable

from PIL import Image

from f3_envs.arrays import Bytes


def enlarged(frame: Bytes, at_least: int) -> Image.Image:
    """Scaled by a whole number, so that cells stay sharp, until its longer side is near `at_least`."""
    image = Image.fromarray(frame)
    scale = max(1, at_least // max(image.size))
    return image.resize((image.width * scale, image.height * scale), Image.Resampling.NEAREST)


def png(image: Image.Image) -> bytes:
    content = io.BytesIO()
    image.save(content, "PNG")
    return content.getvalue()


def gif(images: Iterable[Image.Image], per_second: float) -> bytes:
    """A loop that rests on its last picture."""
    frames = [image.quantize(128, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE) for image in images]
    durations = [round(1000 / per_second)] * (len(frames) - 1) + [1200]
    content = io.BytesIO()
    frames[0].save(content, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)
    return content.getvalue()
