"""Turning frames into picture files."""

import hashlib
import io
from collections.abc import Iterable, Mapping, Sequence

from PIL import Image, ImageDraw, ImageFont

from f3_envs.arrays import Bytes

PAPER = (20, 24, 31)
_TITLE_HEIGHT, _LEGEND_WIDTH = 26, 150  # pixels


def enlarged(frame: Bytes, at_least: int) -> Image.Image:
    """Scaled by a whole number, so that cells stay sharp, until its longer side is near `at_least`."""
    image = Image.fromarray(frame)
    scale = max(1, at_least // max(image.size))
    return image.resize((image.width * scale, image.height * scale), Image.Resampling.NEAREST)


def joined(images: Sequence[Image.Image], across: bool = False) -> Image.Image:
    """One below another, or side by side."""
    lengths = [image.width if across else image.height for image in images]
    width, height = max(image.width for image in images), max(image.height for image in images)
    whole = Image.new("RGB", (sum(lengths), height) if across else (width, sum(lengths)), PAPER)
    for number, image in enumerate(images):
        whole.paste(image, (sum(lengths[:number]), 0) if across else (0, sum(lengths[:number])))
    return whole


def titled(image: Image.Image, text: str) -> Image.Image:
    font = ImageFont.load_default(15)
    title = Image.new("RGB", (round(font.getlength(text)) + 16, _TITLE_HEIGHT), PAPER)
    ImageDraw.Draw(title).text((8, 4), text, "white", font)
    return joined([title, image])


def with_legend(image: Image.Image, colours: Mapping[str, str]) -> Image.Image:
    """With each name and its colour on the right, if there are any."""
    legend = Image.new("RGB", (_LEGEND_WIDTH * bool(colours), image.height), PAPER)
    pen, font = ImageDraw.Draw(legend), ImageFont.load_default(18)
    for row, (name, colour) in enumerate(colours.items()):
        top = 8 + 32 * row
        pen.rectangle((10, top, 32, top + 22), colour, "white")
        pen.text((42, top), name, "white", font)
    return joined([image, legend], across=True)


def png(image: Image.Image) -> bytes:
    content = io.BytesIO()
    image.save(content, "PNG")
    return content.getvalue()


def gif(images: Iterable[Image.Image], per_second: float) -> bytes:
    """A loop that rests on its last picture."""
    frames, known = [], dict[bytes, Image.Image]()  # a policy that is stuck shows a few pictures many times
    for image in images:
        if (key := hashlib.sha1(image.tobytes()).digest()) not in known:
            known[key] = image.quantize(128, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)
        frames.append(known[key])
    durations = [round(1000 / per_second)] * (len(frames) - 1) + [1200]
    content = io.BytesIO()
    frames[0].save(content, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)
    return content.getvalue()
