"""Every kind of job. A new kind is one file and one name here."""

from typing import Annotated

from pydantic import Field, TypeAdapter

from steelyard.app.kinds.base import JobSpec
from steelyard.app.kinds.generate import GenerateJob
from steelyard.app.kinds.style import StyleJob
from steelyard.app.kinds.tamar import TamarJob
from steelyard.app.kinds.train import TrainJob
from steelyard.app.kinds.weights import WeightsJob

JobRequest = Annotated[WeightsJob | TrainJob | GenerateJob | StyleJob | TamarJob, Field(discriminator="kind")]
JOB_REQUEST: TypeAdapter[JobSpec] = TypeAdapter(JobRequest)
