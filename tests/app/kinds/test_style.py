import io

import numpy as np
import pytest
from PIL import Image

from steelyard.app.images import as_png
from steelyard.app.kinds.style import StyleJob
from steelyard.core import InputError
from steelyard.core.generation import style
from tests.app.kinds.tables import draw, refusal
from tests.core.generation.backbones import save_random_backbone
from tests.service import running_service


def picture(width, height):
    pixels = np.random.default_rng(width).integers(0, 256, (height, width, 3), np.uint8)
    return as_png(Image.fromarray(pixels)).content


def test_two_images_in_and_one_out(tmp_path):
    pytest.importorskip("torch")
    save_random_backbone(tmp_path / "backbones", "timm/vgg16.tv_in1k")
    with running_service(tmp_path / "data", backbone_dir=tmp_path / "backbones") as service:
        source, target = service.upload(picture(50, 50)), service.upload(picture(96, 64))
        job = service.run(kind="style", source=source, target=target, params={"size": 48, "steps": 3})
        painted = service.http.get(f"/v1/datasets/{job['dataset_id']}/content")
        report = service.report(job)
        assert "image" in refusal(service, "style", draw(5), target)["detail"]
        assert "at least 32" in refusal(service, "style", source, service.upload(picture(8, 8)))["detail"]
        assert "backbone" in refusal(service, "style", source, target, params={"backbone": "../x"})["detail"]
    assert Image.open(io.BytesIO(painted.content)).size == (48, 32)
    assert report["details"]["backbone"] == "timm/vgg16.tv_in1k"
    assert report["details"]["loss"]["style"][-1] < report["details"]["loss"]["style"][0]
    assert [warning["code"] for warning in report["warnings"]] == ["backbone_substituted"]


def test_without_the_extra_the_job_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(style, "find_spec", lambda package: None)
    with pytest.raises(InputError, match=r"pip install 'steelyard\[style\]'"):
        StyleJob(kind="style", source="ds_a", target="ds_b").check(inputs=None)
