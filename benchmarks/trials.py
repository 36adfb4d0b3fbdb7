"""Checks the joint analysis of environments and of traits."""

import itertools

import polars as pl

from benchmarks.calls import METHODS, analysed, true_pairs
from benchmarks.cells import cell, percent, rate
from benchmarks.common import markdown, read_table, write_table
from benchmarks.experiments import TRIALS

_PANELS, _PATTERNS = ("drops", "rice"), ("stable", "crossing")
_FLOWERING = "1_LD", "2_LDV", "3_SD", "4_SDV", "5_FT10", "6_FT16", "7_FT22"


def _separate_runs(lab, trial, fdr):
    """The loci of each environment alone, down to the lowest probability at which `fdr` holds."""
    run, truth, count = lab.analyse(trial, "mblasso --by-env"), lab.truth(trial), TRIALS[trial][1]
    loci = read_table(f"{run}.loci.tsv").with_columns(pl.col("TRAIT").str.replace("@.*", ""))
    loci = loci.sort("PROBABILITY", descending=True, maintain_order=True).unique(
        ["TRAIT", "SNP"], keep="first", maintain_order=True
    )
    real = pl.int_range(pl.len()).is_in(true_pairs(lab, trial, loci)["index"].to_list())
    loci = loci.select("TRAIT", "CHR", "BP", "SNP", FALSE=~real)
    share = pl.col("FALSE").cum_sum() / pl.col("FALSE").cum_count()
    rates = loci.select((share - share.shift(fill_value=0)).over("TRAIT").cum_sum() / count).to_series()
    calls = write_table(loci.head((rates <= fdr).arg_true().max() + 1), truth.with_suffix(".separate.tsv"))
    return lab.scores(trial, calls)


def trial_power(lab):
    rows = []
    for panel, kind in [
        *itertools.product(_PANELS, ("even", "uneven", "weak")),
        ("drops", "thirty"),
    ]:
        trial = f"{panel}-trial-{kind}"
        methods = METHODS if kind in ("even", "uneven") else METHODS[:1]
        runs = {f"{method}, joint": lab.scores(trial, analysed(lab, trial, method)) for method in methods}
        runs["mblasso, means"] = lab.scores(trial, lab.analyse(lab.means_of(trial), "mblasso"))
        if kind != "thirty":
            runs["mblasso, separate"] = _separate_runs(lab, trial, runs["mblasso, joint"]["all", "FDR"][0])
        for name, scores in runs.items():
            found = [cell(scores, "LOCUS_POWER", pattern, 100, 1) for pattern in _PATTERNS]
            varies = ", ".join(
                f"{100 * scores[key][0]:.0f}" for one in _PATTERNS if (key := (one, "VARIES")) in scores
            )
            rows.append(
                [panel, kind, name, scores["all", "FDR"][2], *found, percent(scores, "FDR"), varies or "-"]
            )
    return markdown(
        ["panel", "trial", "analysis", "trials", "stable %", "crossing %", "FDR %", "`VARIES` %"], rows
    )


NULLS = [
    *((panel, "null", "even", METHODS) for panel in _PANELS),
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
    for locus in read_table(f"{joint}.loci.tsv").filter(pl.int_range(pl.len()) < 5).iter_rows(named=True):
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
