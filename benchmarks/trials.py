"""Checks the joint analysis of environments and of traits."""

import polars as pl

from benchmarks.calls import METHODS, analysed
from benchmarks.cells import cell, percent, rate
from benchmarks.common import markdown, read_table

_PANELS = "drops", "rice"
_SEPARATE_TRIALS = 100  # each takes six runs
_FLOWERING = "1_LD", "2_LDV", "3_SD", "4_SDV", "5_FT10", "6_FT16", "7_FT22"


def trial_power(lab):
    rows = []
    for panel, kind in [
        *((panel, kind) for panel in _PANELS for kind in ("even", "uneven")),
        ("drops", "thirty"),
    ]:
        trial = f"{panel}-trial-{kind}"
        runs = {
            f"{method}, joint": (analysed(lab, trial, method), None)
            for method in METHODS[: 1 + (kind == "uneven")]
        }
        runs["mblasso, means"] = lab.analyse(lab.means_of(trial), "mblasso"), None
        if kind != "thirty":
            separate = lab.analyse(trial, "mblasso --by-env", _SEPARATE_TRIALS)
            runs["mblasso, `--by-env`"] = separate, _SEPARATE_TRIALS
        for name, (run, count) in runs.items():
            scores = lab.scores(trial, run, count=count)
            found, varies = (
                [cell(scores, metric, pattern, 100, 1) for pattern in ("stable", "crossing")]
                for metric in ("LOCUS_POWER", "VARIES")
            )
            rows.append(
                [
                    panel,
                    kind,
                    name,
                    scores["all", "FDR"][2],
                    *found,
                    percent(scores, "FDR"),
                    ", ".join(own.split()[0] for own in varies),
                ]
            )
    return markdown(
        ["panel", "trial", "analysis", "trials", "stable %", "crossing %", "FDR %", "`VARIES` %"], rows
    )


NULLS = [
    *((panel, "null", "even", ["mblasso"]) for panel in _PANELS),
    ("drops", "unevennull", "uneven", [*METHODS, "lmm"]),
    ("rice", "unevennull", "uneven", METHODS),
    ("drops", "binary", "uneven, 0/1 with a fifth affected", ["mblasso", "lmm"]),
    ("rice", "skewed", "even, log-normal noise", ["mblasso"]),
]


def trial_nulls(lab):
    rows = []
    for panel, kind, description, methods in NULLS:
        calls = {
            method: read_table(f"{analysed(lab, f'{panel}-trial-{kind}', method)}.traits.tsv")["N_QTN"] > 0
            for method in methods
        }
        rates = [rate(calls[method]) if method in calls else "-" for method in (*METHODS, "lmm")]
        rows.append([panel, description, len(calls["mblasso"]), *rates])
    return markdown(["panel", "trial", "trials", "mblasso %", "tslrf %", "lmm %"], rows)


def joined_flowering(lab):
    traits, genes = lab.chosen_traits("seven", _FLOWERING, 0), "--genes {atwell}/genes.bed"
    alone = read_table(f"{lab.analyse(traits, f'mblasso {genes}')}.loci.tsv")
    joint = lab.analyse(traits, f"mblasso {genes} --joint flowering={','.join(_FLOWERING)}")
    rows = []
    for locus in read_table(f"{joint}.loci.tsv").filter(pl.col("PROBABILITY") > 0.4).iter_rows(named=True):
        near = alone.filter((pl.col("BP") - locus["BP"]).abs() <= 20_000, CHR=locus["CHR"]).sort(
            "PROBABILITY"
        )
        best = f"{near['PROBABILITY'][-1]:.2f} ({near['TRAIT'][-1]})" if len(near) else "under 0.05"
        names = locus["GENES"].split(",")
        named = [name for name in names if not name.startswith("AT")][:4] or names[:1]
        chances = f"{locus['PROBABILITY']:.2f}", "yes" if locus["CALLED"] else "no", f"{locus['VARIES']:.2f}"
        rows.append(
            [locus["SNP"], ", ".join(named), *chances, (locus["ACTS_ON"] or "-").replace(",", ", "), best]
        )
    return markdown(
        ["SNP", "nearest named genes", "probability", "called", "`VARIES`", "`ACTS_ON`", "best alone"], rows
    )


TABLES = [trial_power, trial_nulls, joined_flowering]
