"""Style transfer on scikit-learn's two photographs, with VGG-16 and otherwise default settings.

Needs the extra `style`. The first run downloads the backbone (550 MB); painting takes up to two minutes.
"""

import argparse
from pathlib import Path

from PIL import Image
from sklearn.datasets import load_sample_image

from benchmarks.common import print_table, timed
from steelyard.core import StyleTransfer
from steelyard.core.generation.vgg import VGG16, find_weights


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("style.png"), help="style, content and result")
    out = parser.parse_args().out
    style, content = (Image.fromarray(load_sample_image(name)) for name in ("flower.jpg", "china.jpg"))
    find_weights(VGG16, None)
    seconds, method = timed(lambda: StyleTransfer(backbone=VGG16).fit(style, content), repeats=1)

    width, height = method.image_.size
    sheet = Image.new("RGB", (3 * width, height))
    for place, image in enumerate([style, content, method.image_]):
        sheet.paste(image.resize((width, height)), (place * width, 0))
    sheet.save(out)
    loss = method.details_["loss"]
    print_table(
        ["pixels", "device", "evaluations", "seconds", "style loss, first", "last", "content loss, last"],
        [
            [
                f"{width} x {height}",
                method.details_["device"],
                len(loss["total"]),
                seconds,
                loss["style"][0],
                loss["style"][-1],
                loss["content"][-1],
            ]
        ],
    )


if __name__ == "__main__":
    main()
