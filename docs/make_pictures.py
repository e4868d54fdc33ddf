"""Draws the README's picture and the guides': ``python docs/make_pictures.py``."""

import doctest
import os
import re
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats
from sklearn.datasets import make_moons

from parzen import KDE, PatrickFischerProjection, PNNClassifier
from parzen.datasets import make_rings

DOCS = Path(__file__).resolve().parent

left, middle, right = plt.subplots(1, 3, figsize=(12, 3.4), layout="constrained")[1]

X, y = make_moons(300, noise=0.2, random_state=0)
plane = np.dstack(np.meshgrid(np.linspace(-1.6, 2.6, 200), np.linspace(-1.1, 1.6, 200)))
chance = PNNClassifier().fit(X, y).predict_proba(plane.reshape(-1, 2))[:, 0].reshape(200, 200)
left.contourf(*plane.transpose(2, 0, 1), chance, np.linspace(0, 1, 11), cmap="RdBu", alpha=0.5)
for label, marker in enumerate("o^"):
    left.scatter(*X[y == label].T, s=10, marker=marker, color=f"C{3 * label}")
left.set(title="PNNClassifier(): class probability", xlabel="x0", ylabel="x1")

rng, x = np.random.default_rng(0), np.linspace(0, 5, 500)
sample = np.r_[rng.exponential(size=1500), rng.normal(2.5, 0.1, 500)]
truth = 0.75 * stats.expon.pdf(x) + 0.25 * stats.norm.pdf(x, 2.5, 0.1)
middle.fill_between(x, truth, color="0.85", label="truth")
middle.plot(x, KDE(support=(0, None)).fit(sample).pdf(x), label="parzen")
middle.plot(x, stats.gaussian_kde(sample)(x), "--", label="SciPy")
middle.set(title="KDE(support=(0, None))", xlabel="x", ylabel="Density", ylim=0)
middle.legend(frameon=False)

X, y = make_rings(600, random_state=0)
PatrickFischerProjection(2).fit(X, y).plot(X, y, right).set_title("Rings found in 12 dimensions")
plt.savefig(DOCS / "images/tour.png", dpi=80)

with tempfile.TemporaryDirectory() as scratch:  # a guide saves a model
    os.chdir(scratch)
    for page in [*sorted(DOCS.glob("guides/*.md")), DOCS / "density-tables.md"]:
        names = {}
        text, picture, _ = page.read_text("utf-8").partition(f"images/{page.stem}.png")
        for kind, code in re.findall(r"```(python|pycon)\n(.*?)```", text, re.S):
            exec(doctest.script_from_examples(code) if kind == "pycon" else code, names)
        if picture:
            plt.savefig(DOCS / f"images/{page.stem}.png", dpi=80)
    os.chdir(DOCS)
