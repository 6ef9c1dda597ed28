"""How many copies `duplicates` finds, and how many of its groups are false.

python -m benchmarks.copies DATA [--count N] [--tuning]

DATA holds the folders brodatz, corel1k, kth_tips and usptex. The proof's tolerances were chosen on
every other file; this scores the rest, unless it is given --tuning.
"""

import argparse
import io
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import omsfast

FILTERS = [Image.Resampling[name] for name in ("NEAREST", "BILINEAR", "BICUBIC", "LANCZOS", "BOX")]


def jpeg(image, rng):
    data = io.BytesIO()
    image.save(data, "JPEG", quality=int(rng.integers(50, 96)))
    return Image.open(data)


def flipped(image, rng):
    return image.transpose(rng.integers(7))


def resized(image, rng):
    zoom = 2 ** rng.choice([-1, 1, *rng.uniform(-1, 1, 4)])
    return image.resize([round(side * zoom) for side in image.size], FILTERS[rng.integers(5)])


def turned(image, rng):
    """On the same canvas or a larger one, with black or white corners."""
    fill = ("black", "white")[rng.integers(2)]
    return image.rotate(
        rng.uniform(1, 359), FILTERS[rng.integers(3)], rng.integers(2), fillcolor=fill
    )


def turned_and_cut(image, rng):
    side = int(min(image.size) / 2**0.5)
    left, top = ((length - side) // 2 for length in image.size)
    whole = image.rotate(rng.uniform(1, 359), FILTERS[rng.integers(3)])
    return whole.crop((left, top, left + side, top + side))


CHANGES = {
    "recompressed": [jpeg],
    "quarter turn or mirror, JPEG": [flipped, jpeg],
    "resized": [resized],
    "resized, quarter turn, JPEG": [resized, flipped, jpeg],
    "any angle": [turned],
    "any angle, mirror, JPEG": [flipped, turned, jpeg],
    "any angle, cut square, JPEG": [turned_and_cut, jpeg],
    "any angle, resized, JPEG": [turned, resized, jpeg],
}


def changed(image, steps, rng):
    for step in steps:
        image = step(image, rng)
    return image


def page(seed, edit=None, lines=39, size=16):
    """Lines of random words. `edit` seeds a change of one word, where no turn cuts it off."""
    rng, font = np.random.default_rng(seed), ImageFont.load_default(size)
    letters = list("etaoinshrdlucmfw")
    words = [
        ["".join(rng.choice(letters, rng.integers(3, 7))) for _ in range(12)] for _ in range(lines)
    ]
    if edit is not None:
        rng = np.random.default_rng([seed, edit])
        line, place = rng.integers(lines // 3, 2 * lines // 3), rng.integers(3, 9)
        words[line][place] = "".join(rng.choice(letters, len(words[line][place])))
    image = Image.new("L", (850, 1100), 255)
    draw = ImageDraw.Draw(image)
    for line, place in np.ndindex(lines, 12):
        draw.text((80 + 58 * place, 80 + 936 // lines * line), words[line][place], 0, font)
    return image


def groups_among(images):
    """The names in each group, for images by name."""
    with tempfile.TemporaryDirectory() as folder:
        for name, image in images:
            if image.format == "JPEG" and image.fp:
                image.fp.seek(0)
                Path(f"{folder}/{name}.jpg").write_bytes(image.fp.read())
            else:
                image.save(f"{folder}/{name}.png", compress_level=1)
        index = omsfast.Index.create(f"{folder}/index")
        index.add(folder)
        groups = index.duplicates().groups
    return [[Path(copy.path).stem for copy in group] for group in groups]


def score(originals, kinds):
    """Group the originals with one copy of each of these kinds: copies found, and false groups."""
    rng = np.random.default_rng(0)

    def images():
        for number, image in enumerate(originals):
            yield f"{number}-original", image.copy()
            for kind in kinds:
                yield f"{number}-{kind}", changed(image.copy(), CHANGES[kind], rng)

    found = false = 0
    for group in groups_among(images()):
        numbers = [name.partition("-")[0] for name in group]
        false += len(set(numbers)) > 1
        found += sum(f"{number}-original" in group for number in numbers)
        found -= sum(name.endswith("original") for name in group)
    return found, false


def report(title, originals, kinds):
    found, false = score(originals, kinds)
    print(
        f"{title}: {found} of {len(originals) * len(kinds)} found, {false} false groups", flush=True
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--count", type=int, default=100, help="originals from each set")
    parser.add_argument("--tuning", action="store_true")
    arguments = parser.parse_args()
    half = 0 if arguments.tuning else 1
    originals = []
    for name in "brodatz", "corel1k", "kth_tips", "usptex":
        paths = sorted((arguments.data / name).rglob("*.*g"))[half::2]
        chosen = np.random.default_rng(0).permutation(paths)[: arguments.count]
        images = [Image.open(path).copy() for path in chosen]
        originals += (
            [image.crop((0, 0, 320, 320)) for image in images] if name == "brodatz" else images
        )
    for kind in CHANGES:
        report(kind, originals, [kind])
    report("all kinds at once", originals, list(CHANGES))
    forms = [page(half, edit) for edit in range(12)]
    report("forms that differ in a word", forms, [*CHANGES][1:6:2])

    plates = ((path.stem, Image.open(path)) for path in sorted(arguments.data.glob("brodatz/*")))
    quadrants = (
        (f"{name}-{x}-{y}", plate.crop((x, y, x + 320, y + 320)))
        for name, plate in plates
        for x in (0, 320)
        for y in (0, 320)
    )
    print("groups among Brodatz quadrants:", groups_among(quadrants))


if __name__ == "__main__":
    main()
