"""Checks dominance, and causes with many missing calls."""

import polars as pl

from benchmarks.calls import METHODS, analysed, true_pairs
from benchmarks.cells import percent, rate
from benchmarks.common import markdown, read_table
from benchmarks.experiments import HETEROZYGOUS_PANELS, MODES


def _scores(lab, traits, method, options=""):
    return lab.scores(traits, analysed(lab, traits, method, options))


def modes(lab):
    rows = []
    for panel in HETEROZYGOUS_PANELS:
        for method in METHODS[: 1 + (panel != "tetraploid")]:
            each = [_scores(lab, f"{panel}-{mode}", method) for mode in MODES]
            right = sum(scores["all", "RIGHT_MODE"][0] for scores in each[1:]) / len(each[1:])
            cells = [f"{percent(scores, 'LOCUS_POWER')}; {percent(scores, 'FDR')}" for scores in each]
            rows.append([panel, method, *cells, f"{100 * right:.0f}"])
    return markdown(["panel", "method", *MODES, "right mode %"], rows)


def cost_of_dominance(lab):
    kinds = {"additive": "one additive", "eight": "eight additive", "mixed": "one of each mode"}
    rows = []
    for panel in HETEROZYGOUS_PANELS:
        for name, description in kinds.items():
            scores = _scores(lab, f"{panel}-{name}", "mblasso")
            rows.append(
                [panel, description, percent(scores, "LOCUS_POWER"), percent(scores, "FDR"), "-", "-"]
            )
            if name != "mixed" and panel != "tetraploid":
                plain = _scores(lab, f"{panel}-{name}", "mblasso", "--model additive")
                rows[-1][-2:] = percent(plain, "LOCUS_POWER"), percent(plain, "FDR")
    return markdown(
        ["panel", "QTNs", "power %", "FDR %", "power %, `--model additive`", "FDR %, likewise"], rows
    )


def dominance_nulls(lab):
    runs = ("mblasso", ""), ("tslrf", ""), ("lmm", "--model genotypic")
    rows = [
        [
            panel,
            kind,
            *(
                rate(read_table(f"{analysed(lab, f'{panel}-{name}', *run)}.traits.tsv")["N_QTN"] > 0)
                for run in runs
            ),
        ]
        for panel in HETEROZYGOUS_PANELS
        for name, kind in (("polygenic", "polygenes, 30%"), ("binary", "the same as 0/1, a quarter affected"))
    ]
    return markdown(["panel", "trait", *(" ".join(run).strip() + " %" for run in runs)], rows)


def screens_by_mode(lab):
    traits = "herd-mixed"
    truth = read_table(lab.truth(traits))
    mblasso, tslrf = (lab.analyse(traits, method) for method in METHODS)
    first, second = (read_table(f"{run}.candidates.tsv") for run in (mblasso, tslrf))
    lists = {
        "Pearson screens": first.filter(pl.col("FOUND_BY").str.contains("pearson")),
        "mutual information screens": first.filter(pl.col("FOUND_BY").str.contains("mi")),
        "MBLASSO, LOD >= 3": first.filter(PUBLISHED=1),
        "least angle regression": second,
        "TSLRF, top 20": second.filter(PUBLISHED=1),
        "the default calls": read_table(f"{mblasso}.qtn.tsv"),
    }
    rows = []
    for name, snps in lists.items():
        found = true_pairs(lab, traits, snps.select("TRAIT", "CHR", "BP", "SNP")).select(
            "TRAIT", SNP="SNP_QTN", FOUND=True
        )
        held = truth.join(found.unique(), on=["TRAIT", "SNP"], how="left")
        rows.append([name, *(rate(held.filter(MODE=mode)["FOUND"].is_not_null(), 0) for mode in MODES)])
    return markdown(["list", *MODES], rows)


def missing_calls(lab):
    rows = []
    for traits in ("gappy_rice-causes", "gappy_herd-causes"):
        for method in ("mblasso", "lmm"):
            run = analysed(lab, traits, method)
            pairs = true_pairs(lab, traits, read_table(f"{run}.qtn.tsv"))
            members = read_table(f"{run}.credible.tsv").select("TRAIT", "CALL", SNP_QTN="SNP", HELD=True)
            held = (
                pairs.join(members, on=["TRAIT", "CALL", "SNP_QTN"], how="left")
                .group_by("index")
                .agg(pl.col("HELD").any())
            )
            each = len(pairs) / pairs.n_unique(["TRAIT", "SNP_QTN"])
            name = traits.removeprefix("gappy_").removesuffix("-causes")
            rows.append([name, method, len(held), f"{each:.2f}", rate(held["HELD"])])
    return markdown(["panel", "method", "true calls", "calls a QTN", "cause in the set %"], rows)


TABLES = [modes, cost_of_dominance, dominance_nulls, screens_by_mode, missing_calls]
