"""Checks `predict`: its accuracy beside the other methods', and its reliabilities."""

import numpy as np
import polars as pl
from bed_reader import open_bed

from benchmarks.common import GWASTOOL, markdown, read_table, run, write_table

OTHERS = "lmm", "mblasso", "tslrf"
SIMULATED = {
    "scenario1": ("the papers' six QTNs", 40),
    "sim10k-polygenic": ("polygenes, 50%", 40),
    "rice-polygenic": ("polygenes, 50%", 12),
}
REAL = {
    "rice": "{panels}/rice/44kPhenos.csv",
    "drops": "{panels}/drops/dropsPheno.csv --env Experiment --pheno-name "
    "grain.yield,grain.number,seed.size,anthesis,silking,plant.height,tassel.height,ear.height",
    "soynam": "{panels}/soynam/plots.csv.gz --env environ --pheno-name yield,protein,height",
}


def _cross_validated(lab, label, panel, traits, methods):
    """`traits` is what follows --pheno."""
    out = lab.work / "runs" / f"{label}-crossval-{'-'.join(methods)}"
    out.parent.mkdir(exist_ok=True)
    if not out.with_suffix(".crossval.json").exists():
        run(
            GWASTOOL,
            "crossval",
            "--bfile",
            panel,
            "--pheno",
            *traits,
            "--method",
            ",".join(methods),
            "--out",
            out,
        )
    return read_table(f"{out}.crossval.tsv")


def _accuracy_row(lab, label, panel, description, traits):
    runs = [_cross_validated(lab, label, panel, traits, methods) for methods in (["bayes"], OTHERS)]
    r = pl.concat(runs).pivot("METHOD", index="TRAIT", values="R")
    means = {method: r[method].mean() for method in ("bayes", *OTHERS)}
    gains = r["bayes"] - r[max(OTHERS, key=means.get)]
    close = (r["bayes"] >= r.select(pl.max_horizontal(OTHERS)).to_series() - 0.01).sum()
    gain = f"{gains.mean():+.3f} ± {gains.std() / len(r) ** 0.5:.3f}"
    return [panel.name, description, len(r), *(f"{mean:.3f}" for mean in means.values()), gain, close]


def accuracy(lab):
    rows = [
        _accuracy_row(lab, name, lab.panel(name), description, [lab.traits(name, count)])
        for name, (description, count) in SIMULATED.items()
    ]
    for name, traits in REAL.items():
        words = [word.format(panels=lab.atwell.parent) for word in traits.split()]
        rows.append(_accuracy_row(lab, name, lab.panel_named(name), "real", words))
    return markdown(
        ["panel", "trait", "traits", "bayes", *OTHERS, "bayes less the best", "traits within 0.01"], rows
    )


def _genetic_values(panel, count, qtns, polygenes, random):
    """(traits, lines), with these shares of a variance of 1 from six QTNs and from polygenes."""
    with open_bed(f"{panel}.bed") as bed:
        copies, lines = bed.read(), pl.DataFrame({"FID": bed.fid, "IID": bed.iid})
    copies = np.nan_to_num(copies - np.nanmean(copies, axis=0))
    scaled = (copies / (copies.std(axis=0) + 1e-9))[:, copies.var(axis=0) > 0.04].T
    few = np.array([random.normal(size=6) @ scaled[random.choice(len(scaled), 6)] for _ in range(count)])
    many = random.normal(size=(count, len(scaled))) @ scaled / np.sqrt(len(scaled))
    return lines, few / few.std(axis=1, keepdims=True) * np.sqrt(qtns) + many * np.sqrt(polygenes)


def _reliability_row(lab, name, count, qtns, polygenes):
    random, panel = np.random.default_rng(7), lab.panel_named(name)
    lines, truth = _genetic_values(panel, count, qtns, polygenes, random)
    grown, out = (
        random.random(len(lines)) < 0.8,
        lab.work / f"{name}-predicted-{qtns}-{polygenes}".replace(".", ""),
    )
    values = truth + random.normal(0, np.sqrt(1 - qtns - polygenes), truth.shape)
    traits = write_table(lines.hstack(pl.DataFrame(values.T)).filter(grown), out.with_suffix(".pheno.tsv"))
    run(GWASTOOL, "predict", "--bfile", panel, "--pheno", traits, "--out", out)
    found = read_table(f"{out}.predicted.tsv")
    predicted, stated = (
        found[column].to_numpy().reshape(truth.shape) for column in ("PREDICTED", "RELIABILITY")
    )
    predicted, truth = (own - own[:, grown].mean(axis=1, keepdims=True) for own in (predicted, truth))
    order = np.flatnonzero(~grown)[np.argsort(stated[:, ~grown].mean(axis=0))]
    cells = []
    for chosen in (grown, ~grown, *np.array_split(order, 3)[::2]):
        one, other = predicted[:, chosen].ravel(), truth[:, chosen].ravel()
        cells.append(
            f"{stated[:, chosen].mean():.2f}: {(one @ other) ** 2 / (one @ one) / (other @ other):.2f}"
        )
    return [name, f"{qtns:.0%}, {polygenes:.0%}", count, *cells]


def reliability(lab):
    rows = [
        _reliability_row(lab, name, count, *shares)
        for name, count in (("sim10k", 100), ("rice", 40), ("drops", 40), ("soynam", 2))
        for shares in ((0, 0.5), (0.3, 0.2), (0.1, 0.1))
    ]
    return markdown(
        ["panel", "QTNs, polygenes", "traits", "grown", "not grown", "their lowest third", "their highest"],
        rows,
    )


TABLES = [accuracy, reliability]
