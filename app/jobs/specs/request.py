"""Every kind of job. A new kind is one class, and its name here."""

from typing import Annotated

from pydantic import Field, TypeAdapter

from steelyard.app.jobs.specs.base import JobSpec
from steelyard.app.jobs.specs.predict import PredictJob, PredictPart
from steelyard.app.jobs.specs.style import StyleJob
from steelyard.app.jobs.specs.tabular import GenerateJob, SuggestJob, TrainJob
from steelyard.app.jobs.specs.tamar import TamarJob
from steelyard.app.jobs.specs.weights import FitPart, ScalePart, WeighPart, WeightsJob

Submitted = WeightsJob | TrainJob | PredictJob | SuggestJob | GenerateJob | StyleJob | TamarJob
JobRequest = Annotated[Submitted, Field(discriminator="kind")]
JOB_REQUEST: TypeAdapter[JobSpec] = TypeAdapter(
    Annotated[Submitted | PredictPart | FitPart | WeighPart | ScalePart, Field(discriminator="kind")]
)
