import httpx
import numpy as np
import pytest
from PIL import Image

from steelyard.core import InputError, StyleTransfer
from steelyard.core.generation.style import STYLE_LAYERS, StyleLoss, content_error, gram, style_error
from steelyard.core.generation.vgg import VGG16, VGG19, Vgg, find_weights, layer_positions
from tests.core.generation.backbones import save_random_backbone

torch = pytest.importorskip("torch")


def picture(seed, width=48, height=32):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8))


def pixels(seed):
    return torch.from_numpy(np.asarray(picture(seed)) / 255)


@pytest.fixture
def network(tmp_path):
    layers = Vgg.load(VGG19, save_random_backbone(tmp_path, VGG19), "cpu").layers
    return Vgg({name: (kernel.double(), bias.double()) for name, (kernel, bias) in layers.items()})


@pytest.mark.parametrize(
    ("backbone", "style", "content"), [(VGG19, [1, 6, 11, 20, 29], 22), (VGG16, [1, 6, 11, 18, 25], 20)]
)
def test_the_layers_are_the_papers(backbone, style, content):
    relus = {name: position + 1 for name, position in layer_positions(backbone).items()}
    assert [relus[name] for name in STYLE_LAYERS] == style
    assert relus["conv4_2"] == content


def test_worked_example():
    found, wanted = torch.tensor([[1.0, 2], [0, 1]]), torch.eye(2)
    assert style_error(found, gram(wanted)) == 0.375
    assert content_error(found, wanted) == 2


def test_the_gram_matrix_ignores_the_order_of_positions(network):
    found = network.activations(pixels(0))["conv2_1"]
    assert found.shape == (8, 24 * 16)
    assert torch.allclose(gram(found), gram(found[:, np.random.default_rng(0).permutation(24 * 16)]))


@pytest.mark.parametrize("relative", [True, False])
def test_an_image_has_no_loss_against_itself(network, relative):
    loss = StyleLoss(network, pixels(0), pixels(0), relative=relative)
    assert loss(pixels(0)) == (0, 0)
    assert min(loss(pixels(1))) > 0


@pytest.mark.parametrize("term", [0, 1])
def test_the_gradient_equals_finite_differences(network, term):
    loss = StyleLoss(network, pixels(0), pixels(1), relative=True)
    image, step = pixels(2).requires_grad_(), 1e-7 * (pixels(3) - 0.5)
    loss(image)[term].backward()
    difference = (loss(image + step)[term] - loss(image - step)[term]) / 2
    assert (image.grad * step).sum().item() == pytest.approx(difference.item(), rel=1e-4, abs=0)


@pytest.mark.parametrize("loss", ["relative", "paper"])
def test_painting_lowers_the_loss_and_keeps_the_contents_shape(tmp_path, loss):
    save_random_backbone(tmp_path, VGG19)
    stripes = Image.fromarray(np.tile(np.uint8([0, 255]), (40, 20)))
    method = StyleTransfer(size=48, steps=10, loss=loss).fit(stripes, picture(0, 96, 64), folder=tmp_path)
    assert method.image_.size == (48, 32)
    assert method.details_["loss"]["total"][-1] < 0.9 * method.details_["loss"]["total"][0]
    assert (method.details_["backbone"], method.notices_) == (VGG19, [])


def test_a_start_from_noise_follows_the_seed(tmp_path):
    save_random_backbone(tmp_path, VGG19)
    first, again, other = (
        StyleTransfer(steps=2, start="noise", seed=seed).fit(picture(0), picture(1), folder=tmp_path).image_
        for seed in (1, 1, 2)
    )
    assert first == again != other


def test_vgg16_stands_in_with_a_warning(tmp_path):
    with pytest.raises(InputError, match="STEELYARD_BACKBONE_DIR"):
        StyleTransfer(steps=1).fit(picture(0), picture(1), folder=tmp_path)
    save_random_backbone(tmp_path, VGG16)
    method = StyleTransfer(steps=1).fit(picture(0), picture(0), folder=tmp_path)
    assert method.details_["backbone"] == VGG16
    assert [notice.code for notice in method.notices_] == ["backbone_substituted"]
    assert method.image_ == picture(0)


def test_no_other_backbone_can_be_named():
    with pytest.raises(InputError, match="backbone"):
        StyleTransfer.from_params({"backbone": "timm/resnet18.a1_in1k"})


def test_a_sliver_is_refused():
    with pytest.raises(InputError, match="at least 32"):
        StyleTransfer().canvas(2000, 100)


def test_a_dropped_download_is_a_named_error(monkeypatch):
    def dropped(*args):
        raise httpx.RemoteProtocolError("peer closed connection without sending complete message body")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", dropped)
    with pytest.raises(InputError, match=r"RemoteProtocolError.*STEELYARD_BACKBONE_DIR") as caught:
        find_weights(VGG19, None)
    assert caught.value.code == "backbone_unavailable"
