"""Compares the covariance for many samples with the exact one, which `--kinship` brings about."""

import numpy as np

from benchmarks.cells import percent, rate
from benchmarks.common import GWASTOOL, markdown, read_table, run

PANELS = {"unrelated": "unrelated", "sibs": "100 full-sib families", "soynam": "`soynam`"}
CALLING = "mblasso --screen pearson --screen-size 50"  # the screens do not use the covariance
SCANNED = 3


def exactly(lab, panel):
    prefix = lab.work / f"{panel}-exact"
    if not (path := prefix.with_suffix(".kinship.tsv")).exists():
        run(GWASTOOL, "structure", *lab.genotypes(f"{panel}-twenty"), "--pcs", 0, "--out", prefix)
    return f" --kinship {path}"


def scan_agreement(lab):
    rows = []
    for panel, name in PANELS.items():
        runs = [
            lab.analyse(f"{panel}-twenty", f"lmm --test raw{more}", SCANNED, keep_scan=True)
            for more in (exactly(lab, panel), "")
        ]
        exact, ours = (read_table(f"{own}.scan.tsv")["LOG10P"].to_numpy() for own in runs)
        heritabilities = np.diff([read_table(f"{own}.traits.tsv")["H2"] for own in runs], axis=0)
        errors, strong = np.abs(ours - exact), exact > 5
        within = errors <= np.maximum(0.05, 0.01 * exact)
        rows.append(
            [
                name,
                f"{np.abs(heritabilities).max():.4f}",
                f"{100 * within.mean():.2f}",
                f"{errors[~strong].max():.2f}",
                f"{100 * (errors / exact)[strong].max():.1f}",
            ]
        )
    header = ["panel", "`H2`, largest gap", "SNPs within 0.05 or 1%, %", "largest gap below 5", "above 5, %"]
    return markdown(header, rows)


def calls_agreement(lab):
    rows = []
    for panel, name in PANELS.items():
        traits = f"{panel}-twenty"
        scores = [
            lab.scores(traits, lab.analyse(traits, CALLING + more)) for more in (exactly(lab, panel), "")
        ]
        nulls = (
            read_table(f"{lab.analyse(f'{panel}-{kind}', CALLING)}.traits.tsv")
            for kind in ("none", "affected")
        )
        found = [percent(own, metric) for metric in ("LOCUS_POWER", "FDR") for own in scores]
        rows.append([name, *found, *(rate(own["N_QTN"] > 0) for own in nulls)])
    header = [
        "panel",
        "power %, exact",
        "iterative",
        "FDR %, exact",
        "iterative",
        "normal nulls %",
        "0/1 nulls %",
    ]
    return markdown(header, rows)


TABLES = [scan_agreement, calls_agreement]
