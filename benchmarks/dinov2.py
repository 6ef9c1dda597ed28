"""DINOv2-small as a method of your own. It needs torch and transformers, and not omsfast.

    python benchmarks/dinov2.py FOLDER dinov2.npz
    omsfast evaluate FOLDER --features dinov2.npz --metric cosine

Without an output file it only times 64 images. `describe` is also a method for `omsfast.evaluate`.
"""

import functools
import sys
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import AutoModel

SIDE, BATCH = 224, 16
MEAN, DEVIATION = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])  # ImageNet's


@functools.cache
def model():
    return AutoModel.from_pretrained("facebook/dinov2-small").eval()


def describe(images):
    """The class token of each whole image, as 384 values."""
    resized = [
        Image.fromarray(image).convert("RGB").resize((SIDE, SIDE), Image.Resampling.BICUBIC)
        for image in images
    ]
    pixels = (np.array(resized, np.float32) / 255 - MEAN) / DEVIATION
    with torch.inference_mode():
        return model()(torch.from_numpy(pixels).permute(0, 3, 1, 2)).pooler_output.numpy()


def describe_files(paths):
    batches = (paths[at : at + BATCH] for at in range(0, len(paths), BATCH))
    return np.vstack([describe([np.asarray(Image.open(p)) for p in batch]) for batch in batches])


if __name__ == "__main__":
    folder, *output = map(Path, sys.argv[1:])
    paths = sorted(folder.glob("*/*"))[: None if output else 64]
    describe_files(paths[:BATCH])  # loading the model is not timed
    start = time.perf_counter()
    features = describe_files(paths)
    print(len(paths) / (time.perf_counter() - start), "images a second")
    if output:
        names = [path.relative_to(folder).as_posix() for path in paths]
        np.savez(output[0], names=names, features=features)
