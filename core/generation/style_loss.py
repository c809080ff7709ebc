"""The loss of Gatys, Ecker and Bethge (2016). Its arguments are PyTorch tensors."""

from typing import Any

from steelyard.core.generation.vgg import Vgg

CONTENT_LAYER = "conv4_2"
STYLE_LAYERS = ("conv1_1", "conv2_1", "conv3_1", "conv4_1", "conv5_1")


def gram(activations: Any) -> Any:
    """The channels' inner products, divided by channels x positions."""
    return activations @ activations.T / activations.numel()


def content_error(activations: Any, wanted: Any) -> Any:
    return (activations - wanted).square().sum() / 2


def style_error(activations: Any, wanted_gram: Any) -> Any:
    return (gram(activations) - wanted_gram).square().sum() / 4


class StyleLoss:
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
