"""Reading pictures: time as whole commands, and accuracy by kind."""

import csv
import shutil
from pathlib import Path

import joblib
import numpy as np
from PIL import Image, ImageOps
from sklearn.svm import SVC

import idxkit
from benchmarks import inputs
from benchmarks.harness import command, compare, row, script, wanted
from idxkit import svm
from idxkit.predict import predict

OPEN_ONLY = "import onnxruntime; from PIL import Image; Image.open('photo.jpg').convert('L').resize((28, 28))"
LOOP = """
import glob, joblib, numpy as np
from PIL import Image, ImageOps
model = joblib.load("stock.pkl")
for path in sorted(glob.glob("many/*")):
    pixels = np.asarray(ImageOps.invert(Image.open(path).convert("L")).resize((28, 28))) / 256
    print(path, model.predict(pixels.reshape(1, -1))[0])
"""


def _photo() -> None:
    """12 megapixels of grainy paper with a digit on it."""
    digit = np.asarray(ImageOps.pad(Image.open(inputs.SAMPLE), (4000, 3000), color=255))[..., None]
    grain = np.random.default_rng(0).normal(0, 3, (3000, 4000, 1))
    Image.fromarray((30 + digit * np.array([0.75, 0.73, 0.7]) + grain).astype(np.uint8)).save("photo.jpg", quality=90)


def _accuracy(models: dict[str, str], labelled: list[dict[str, str]], folder: Path) -> None:
    for name, path in models.items():
        for prep in ("auto", "plain", "multi")[: 3 if name == "bundled" else 2]:
            rows = [line for line in labelled if line["kind"].endswith("row") == (prep == "multi")]
            answers = predict(
                idxkit.load_model(path),
                [str(folder / line["file"]) for line in rows],
                plain=prep == "plain",
                multi=prep == "multi",
            )
            right = np.array([answer.label == line["label"] for answer, line in zip(answers, rows, strict=True)])
            kinds = np.array([line["kind"] for line in rows])
            parts = "; ".join(
                f"{kind} {right[kinds == kind].sum()}/{np.sum(kinds == kind)}" for kind in np.unique(kinds)
            )
            row(f"accuracy, {name}, {prep}", f"{right.mean():.1%}", "", "", parts)


def pictures() -> None:
    folder, train = inputs.folder("IDXKIT_REAL_DATA") / "pictures", inputs.real("mnist")
    with open(folder / "labels.tsv", encoding="utf-8") as file:
        labelled = list(csv.DictReader(file, delimiter="\t"))
    svm.fit(train).save("baseline.pkl")
    models = {"bundled": "bundled", "SVC": "baseline.pkl"}
    _photo()
    Path("many").mkdir()
    for number in range(1000):
        name = labelled[number % len(labelled)]["file"]
        shutil.copy(folder / name, f"many/{number}-{name}")
    if wanted("1,000 pictures"):  # fitted to the support vectors alone, stock SVC reaches the same model sooner
        x = train.images.reshape(len(train), -1) / 256
        support = (ours := svm.SVC().fit(x, train.labels)).support_
        joblib.dump(SVC(gamma=ours.gamma_).fit(x[support], train.labels[support]), "stock.pkl")
    for name, model in models.items():
        one, photo, many = (command("predict", path, "--model", model) for path in (inputs.SAMPLE, "photo.jpg", "many"))
        compare(f"`predict test.bmp`, {name}", one, {"`import numpy`": script("import numpy")}, 15)
        compare(f"12-megapixel JPEG, {name}", photo, {"open and resize": script(OPEN_ONLY)}, 15)
        compare(f"1,000 pictures, {name}", many, {"Pillow and scikit-learn": script(LOOP)}, 2, 1)
    if wanted("accuracy"):
        svm.fit(train, "best", latin_digits=True).save("best.pkl")
        _accuracy(models | {"best SVC": "best.pkl"}, labelled, folder)
