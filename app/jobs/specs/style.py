"""The `style` job: the target image, repainted in the style of the source image."""

import os
from pathlib import Path
from typing import Literal

from pydantic import Field

from steelyard.app.documents.images import as_png, open_image, stored_size
from steelyard.app.jobs.specs.base import JobSpec
from steelyard.app.store.contents import Result, StoredInputs
from steelyard.core.generation.style import StyleTransfer
from steelyard.core.models.reports.building import method_report


class StyleJob(JobSpec):
    """Repaint the target image in the style of the source image. Gives a `dataset_id`."""

    kind: Literal["style"]
    source: str = Field(description="The image data set that gives the style.")
    target: str = Field(description="The image data set that gives the content.")
    method: Literal["gatys"] = "gatys"

    def input_ids(self) -> list[str]:
        return [self.source, self.target]

    def check(self, inputs: StoredInputs) -> None:
        method = self._method()
        inputs.document(self.source, "image")
        method.canvas(*stored_size(inputs.document(self.target, "image")))

    def run(self, inputs: StoredInputs) -> Result:
        method = self._method()
        style, content = (open_image(inputs.document(id_, "image"), method.size) for id_ in self.input_ids())
        folder = os.environ.get("STEELYARD_BACKBONE_DIR")
        method.fit(style, content, folder=Path(folder) if folder else None)
        report = method_report(method, method.details_, method.notices_)
        return Result(report, dataset=as_png(method.image_))

    def _method(self) -> StyleTransfer:
        return StyleTransfer.from_params({"seed": self.seed, **self.params})
