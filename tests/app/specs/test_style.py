import io

import numpy as np
import pytest
from PIL import Image

from steelyard.app.documents.images import as_png
from steelyard.app.jobs.specs.style import StyleJob
from steelyard.core import InputError
from steelyard.core.generation import style
from tests.app.specs.tables import draw, refusal
from tests.core.generation.backbones import save_random_backbone


def picture(width, height):
    pixels = np.random.default_rng(width).integers(0, 256, (height, width, 3), np.uint8)
    return as_png(Image.fromarray(pixels))


class Pictures(dict):
    def document(self, dataset_id, kind):
        return self[dataset_id]


def test_two_images_in_and_one_out(tmp_path, monkeypatch):
    pytest.importorskip("torch")
    save_random_backbone(tmp_path, "timm/vgg16.tv_in1k")
    monkeypatch.setenv("STEELYARD_BACKBONE_DIR", str(tmp_path))
    job = StyleJob(kind="style", source="style", target="content", params={"size": 48, "steps": 3})
    result = job.run(Pictures(style=picture(50, 50), content=picture(96, 64)))
    assert Image.open(io.BytesIO(result.dataset.content)).size == (48, 32)
    details = result.report["details"]
    assert details["backbone"] == "timm/vgg16.tv_in1k"
    assert details["loss"]["style"][-1] < details["loss"]["style"][0]
    assert [warning["code"] for warning in result.report["warnings"]] == ["backbone_substituted"]


def test_bad_jobs_are_refused_at_submission(service):
    pytest.importorskip("torch")
    image, tiny = (service.upload(picture(side, side).content) for side in (50, 8))
    assert "image" in refusal(service, "style", draw(5), image)["detail"]
    assert "at least 32" in refusal(service, "style", image, tiny)["detail"]
    assert "backbone" in refusal(service, "style", image, image, params={"backbone": "other"})["detail"]


def test_without_the_extra_the_job_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(style, "find_spec", lambda package: None)
    with pytest.raises(InputError, match=r"pip install torch$"):
        StyleJob(kind="style", source="ds_a", target="ds_b").check(inputs=None)
