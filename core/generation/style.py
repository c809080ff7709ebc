"""Gatys, Ecker and Bethge (2016), "Image style transfer using convolutional neural networks"."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from PIL import Image, ImageOps
from pydantic import Field

from steelyard.core import progress
from steelyard.core.arrays import Floats
from steelyard.core.errors import InputError
from steelyard.core.generation.vgg import VGG19, Backbone, Vgg, find_weights
from steelyard.core.method import Method

CONTENT_LAYER = "conv4_2"
STYLE_LAYERS = ("conv1_1", "conv2_1", "conv3_1", "conv4_1", "conv5_1")
MIN_SIDE = 32
"""Four poolings leave a shorter side too few positions for a texture."""


def gram(activations: Any) -> Any:
    """The channels' inner products, divided by channels x positions."""
    return activations @ activations.T / activations.numel()


def content_error(activations: Any, wanted: Any) -> Any:
    return (activations - wanted).square().sum() / 2


def style_error(activations: Any, wanted_gram: Any) -> Any:
    return (gram(activations) - wanted_gram).square().sum() / 4


class StyleLoss:
    """It works on PyTorch tensors."""

    def __init__(self, network: Vgg, style: Any, content: Any, *, relative: bool) -> None:
        """With `relative`, each term is divided by its value for a network that outputs nothing.

        The paper's ratios suit only a VGG rescaled to unit mean activation; relative terms suit any.
        """
        self.network = network
        self.content = network.activations(content)[CONTENT_LAYER]
        textures = network.activations(style)
        self.grams = {name: gram(textures[name]) for name in STYLE_LAYERS}
        self.units = dict.fromkeys([CONTENT_LAYER, *STYLE_LAYERS], 1.0)
        if relative:
            self.units = {
                name: float(matrix.square().sum()) / 4 or 1.0 for name, matrix in self.grams.items()
            }
            self.units[CONTENT_LAYER] = float(self.content.square().sum()) / 2 or 1.0

    def __call__(self, image: Any) -> tuple[Any, Any]:
        """The content loss and the style loss."""
        found = self.network.activations(image)
        content = content_error(found[CONTENT_LAYER], self.content) / self.units[CONTENT_LAYER]
        styles = [style_error(found[name], self.grams[name]) / self.units[name] for name in STYLE_LAYERS]
        return content, sum(styles) / len(styles)


class StyleMethod(Method):
    kind = "style"


class StyleTransfer(StyleMethod, name="gatys"):
    """Repaint the target image in the style of the source image."""

    backbone: Annotated[
        Backbone, Field(description="Where VGG-19 cannot be had, VGG-16 is used, with a warning.")
    ] = VGG19
    size: Annotated[
        int,
        Field(ge=MIN_SIDE, le=1024, description="Pixels on the longer side; never above the target's own."),
    ] = 256
    steps: Annotated[int, Field(ge=1, le=5000, description="Evaluations of the loss.")] = 250
    style_weight: Annotated[
        float, Field(ge=0, le=1e12, description="The style loss's weight; the content loss's is 1.")
    ] = 10.0
    start: Annotated[
        Literal["content", "noise"], Field(description="Noise needs more steps, and varies with the seed.")
    ] = "content"
    loss: Annotated[
        Literal["relative", "paper"],
        Field(description="relative divides each term by the squared norm of its target."),
    ] = "relative"

    def check_combination(self) -> None:
        if not find_spec("torch"):
            raise InputError(
                "Style transfer needs PyTorch, the optional extra `style`. Install it where the "
                "service and its workers run: pip install torch",
                code="extra_not_installed",
            )

    def canvas(self, width: int, height: int) -> tuple[int, int]:
        """The result's width and height, for a content image of this size."""
        scale = min(1.0, self.size / max(width, height))
        canvas = round(width * scale), round(height * scale)
        if min(canvas) < MIN_SIDE:
            raise InputError(
                f"The target image of {width} x {height} pixels would be painted at {canvas[0]} x "
                f"{canvas[1]}; each side needs at least {MIN_SIDE}. Use a larger image or a larger size."
            )
        return canvas

    def fit(self, style: Image.Image, content: Image.Image, *, folder: Path | None = None) -> Self:
        """Paint `image_`. With a `folder`, weights come from FOLDER/BACKBONE/ and nothing is downloaded."""
        self.check_params()
        import torch

        canvas = self.canvas(*content.size)
        device = "cuda" if torch.cuda.is_available() else "cpu"
        progress.report(0, "loading the backbone")
        backbone, file, self.notices_ = find_weights(self.backbone, folder)
        # Cropping the style image to the canvas's shape keeps its strokes from being stretched.
        style_pixels, pixels = (
            torch.from_numpy(_pixels(image, canvas)).to(device) for image in (style, content)
        )
        network = Vgg.load(backbone, file, device)
        loss = StyleLoss(network, style_pixels, pixels, relative=self.loss == "relative")
        if self.start == "noise":
            pixels = pixels.new_tensor(np.random.default_rng(self.seed).normal(0.5, 0.1, pixels.shape))
        # Left to itself, cuDNN may choose convolutions that differ from run to run.
        with torch.backends.cudnn.flags(enabled=True, deterministic=True):
            curves = self._optimise(pixels, loss)
        self.image_ = Image.fromarray((pixels.detach().clamp(0, 1) * 255).round().byte().cpu().numpy())
        self.details_ = {
            "backbone": backbone,
            "device": device,
            "width": canvas[0],
            "height": canvas[1],
            "loss": curves,
        }
        return self

    def _optimise(self, pixels: Any, loss: StyleLoss) -> dict[str, list[float]]:
        """Change `pixels` in place, and return the losses at each evaluation."""
        import torch

        curves: dict[str, list[float]] = {"content": [], "style": [], "total": []}
        optimiser = torch.optim.LBFGS(
            [pixels.requires_grad_()],
            max_iter=self.steps,
            max_eval=self.steps,
            history_size=30,
            line_search_fn="strong_wolfe",
        )

        def evaluate() -> Any:
            optimiser.zero_grad()
            content, style = loss(pixels)
            total = content + self.style_weight * style
            for curve, value in zip(curves.values(), (content, style, total), strict=True):
                curve.append(value.item())
            progress.report(min(1.0, len(curves["total"]) / self.steps), "painting")
            # L-BFGS's tolerances are absolute, so give it gradients of about one per pixel.
            scaled = total * (pixels.numel() / (curves["total"][0] or 1.0))
            scaled.backward()
            return scaled.detach()

        optimiser.step(evaluate)
        return curves


def _pixels(image: Image.Image, canvas: tuple[int, int]) -> Floats:
    return np.asarray(ImageOps.fit(image.convert("RGB"), canvas, Image.Resampling.LANCZOS), np.float32) / 255
