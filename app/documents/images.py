"""PNG and JPEG data sets."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageFile, ImageOps, JpegImagePlugin, PngImagePlugin

from steelyard.app.documents import Document
from steelyard.core.errors import InputError, LimitError

MAX_PIXELS = 64_000_000
"""Above the 50 megapixels of a phone's main camera."""

_SIGNATURES = {b"\x89PNG\r\n\x1a\n": "image/png", b"\xff\xd8\xff": "image/jpeg"}
_DAMAGE = (OSError, SyntaxError, ValueError)


def read_image(path: Path) -> Document | None:
    """The upload as an image data set, or None if it starts as neither a PNG nor a JPEG does."""
    with path.open("rb") as file:
        start = file.read(8)
    for signature, media_type in _SIGNATURES.items():
        if start.startswith(signature):
            document = Document("image", media_type, path.read_bytes(), rows=1)
            # Only decoding finds a truncated file. A JPEG can be decoded at an eighth of its size.
            _decode(document, at_least=1)
            return document
    return None


def open_image(document: Document, at_least: int) -> Image.Image:
    """The picture in RGB, as a viewer shows it. It may be shrunk, keeping `at_least` pixels a side."""
    image = _decode(document, at_least)
    if image.mode == "I;16":
        # Pillow would clip 16-bit grey at 255 instead of scaling it.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def stored_size(document: Document) -> tuple[int, int]:
    """Width and height before any rotation, from the header alone."""
    return _header(document).size


def as_png(image: Image.Image) -> Document:
    file = io.BytesIO()
    image.save(file, "PNG")
    return Document("image", "image/png", file.getvalue(), rows=1)


def _header(document: Document) -> ImageFile.ImageFile:
    # Naming the decoder keeps Pillow from trying its other formats, and from applying its own limit.
    is_png = document.media_type == "image/png"
    decoder = PngImagePlugin.PngImageFile if is_png else JpegImagePlugin.JpegImageFile
    try:
        image = decoder(io.BytesIO(document.content))
    except _DAMAGE as error:
        raise _damaged(error) from error
    if image.width * image.height > MAX_PIXELS:
        raise LimitError(
            f"The image has {image.width} x {image.height} pixels; the limit is {MAX_PIXELS:,} in all."
        )
    return image


def _decode(document: Document, at_least: int) -> Image.Image:
    image = _header(document)
    try:
        image.draft(None, (at_least, at_least))
        ImageOps.exif_transpose(image, in_place=True)
    except _DAMAGE as error:
        raise _damaged(error) from error
    return image


def _damaged(error: Exception) -> InputError:
    return InputError(f"The image is damaged or cut short: {error}", code="unreadable_image")
