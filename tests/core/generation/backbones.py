"""Narrow VGGs with random weights, saved as an operator's backbone folder holds the real ones."""

from itertools import pairwise

import numpy as np
from safetensors.numpy import save_file

POSITIONS = {
    "timm/vgg16.tv_in1k": [0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28],
    "timm/vgg19.tv_in1k": [0, 2, 5, 7, 10, 12, 14, 16, 19, 21, 23, 25, 28, 30, 32, 34],
}


def save_random_backbone(folder, backbone):
    rng = np.random.default_rng(0)
    positions = POSITIONS[backbone]
    tensors = {}
    for at, (before, after) in zip(positions, pairwise([3] + [8] * len(positions)), strict=True):
        kernel = rng.normal(0, np.sqrt(2 / (9 * before)), (after, before, 3, 3))
        tensors[f"features.{at}.weight"] = kernel.astype(np.float32)
        tensors[f"features.{at}.bias"] = np.full(after, 0.1, np.float32)
    file = folder / backbone / "model.safetensors"
    file.parent.mkdir(parents=True)
    save_file(tensors, file)
    return file
