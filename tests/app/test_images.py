import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image

from steelyard.app.documents.images import open_image, read_image
from steelyard.core.errors import InputError, LimitError

NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "upload"


@pytest.mark.parametrize("format", ["PNG", "JPEG"])
def test_an_image_is_kept_as_it_came(path, format):
    NOISE.save(path, format)
    document = read_image(path)
    assert (document.kind, document.media_type) == ("image", f"image/{format.lower()}")
    assert document.content == path.read_bytes()


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", b"GIF89a"])
def test_other_files_are_no_images(path, content):
    path.write_bytes(content)
    assert read_image(path) is None


@pytest.mark.parametrize("format", ["PNG", "JPEG"])
@pytest.mark.parametrize("kept", [10, 1500])
def test_a_file_cut_short_is_refused(path, format, kept):
    NOISE.save(path, format)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match="damaged"):
        read_image(path)


def test_too_many_pixels_are_refused_from_the_header(path):
    NOISE.save(path, "PNG")
    content = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", 30_000, 30_000) + content[24:29]
    path.write_bytes(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])
    with pytest.raises(LimitError, match="30000 x 30000"):
        read_image(path)


@pytest.mark.parametrize("format", ["PNG", "JPEG"])
def test_orientation_is_honoured(path, format):
    lying = Image.new("RGB", (60, 40), "black")
    lying.paste("white", (0, 0, 30, 40))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    lying.save(path, format, exif=exif)
    upright = open_image(read_image(path), 256)
    assert upright.size == (40, 60)
    assert (upright.getpixel((35, 5)), upright.getpixel((5, 55))) == ((255, 255, 255), (0, 0, 0))


@pytest.mark.parametrize(
    ("image", "shade"),
    [
        (Image.new("RGBA", (4, 4), (0, 0, 0, 0)), 255),
        (Image.new("L", (4, 4), 7), 7),
        (Image.fromarray(np.full((4, 4), 0x8000, np.uint16)), 128),
    ],
)
def test_every_mode_looks_as_in_a_viewer(path, image, shade):
    image.save(path, "PNG")
    assert open_image(read_image(path), 256).getpixel((0, 0)) == (shade,) * 3
