"""Repeats the experiments of the two papers."""

import polars as pl

from benchmarks.cells import beside, cell, percent
from benchmarks.common import markdown, read_table

SCENARIOS = ("scenario1", "scenario2", "scenario3")
PUBLISHED = "--rule", "published"
FLOWERING = ("2_LDV", "4_SDV", "40_2W", "41_4W")
TSLRF_FLOWERING = ("1_LD", "2_LDV", "3_SD", "6_FT16", "7_FT22")
UNSCREENED_TRAITS, FOREST_TRAITS, STEPWISE_TRAITS = 100, 50, 20


def screens(lab):
    paper = [
        ["0.470 (15.8)", "0.086 (50.4)", "0.184 (66.2)", "0.417 (18.2)", "0.298 (15.5)", "0.356 (33.7)"],
        ["0.452 (16.6)", "0.091 (50.3)", "0.181 (66.9)", "0.398 (19.0)", "0.285 (17.5)", "0.334 (36.5)"],
        ["0.457 (14.6)", "0.090 (50.8)", "0.173 (65.4)", "0.383 (18.4)", "0.278 (17.4)", "0.323 (35.8)"],
    ]
    rows = []
    for scenario, theirs in zip(SCENARIOS, paper, strict=True):
        found = read_table(f"{lab.analyse(scenario, 'mblasso')}.candidates.tsv")
        ours = []
        for own, other in (("pearson", "mi"), ("mi", "pearson")):
            for run_number in ("1", "2", ""):
                kept, also = (found["FOUND_BY"].str.contains(name + run_number) for name in (own, other))
                ours.append(
                    f"{(kept & also).sum() / kept.sum():.3f} ({kept.sum() / found['TRAIT'].n_unique():.1f})"
                )
        rows += [[scenario[-1], "gwastool", *ours], ["", "paper", *theirs]]
    kinds = [f"{screen} {kind}" for screen in ("Pearson", "MI") for kind in ("I", "II", "both")]
    return markdown(["scenario", "", *kinds], rows)


def mblasso_power(lab):
    # The paper's power in each scenario, then its MSE and type I error in the first.
    paper = {
        "MBLASSO": ([72.4, 71.4, 65.2], "0.061", 0.0302),
        "ISIS EM-BLASSO": ([70.2, 69.4, 62.2], "0.081", 0.0325),
        "EM-BLASSO": ([66.8, 67.1, 61.4], "0.056", 0.0259),
        "mixed model": ([46.0, 42.5, 39.1], "0.547", 0.0325),
    }
    rows = []
    for index, scenario in enumerate(SCENARIOS):
        ours, few = lab.analyse(scenario, "mblasso"), UNSCREENED_TRAITS
        scan = f"{lab.analyse(scenario, 'lmm --exact --test raw', keep_scan=True)}.scan.tsv"
        for method, scores in {
            "MBLASSO": lab.scores(scenario, ours, *PUBLISHED),
            "MBLASSO, LOD 2": lab.scores(scenario, ours, *PUBLISHED, "--lod", 2),
            "ISIS EM-BLASSO": lab.scores(
                scenario, lab.analyse(scenario, "mblasso --screen pearson"), *PUBLISHED
            ),
            "EM-BLASSO": lab.scores(
                scenario, lab.analyse(scenario, "mblasso --screen none", few), *PUBLISHED, count=few
            ),
            "mixed model": lab.scores(scenario, scan),
            "default rule": lab.scores(scenario, ours),
        }.items():
            powers, error, type_one = paper.get(method, ([None] * 3, None, None))
            rows.append([
                index + 1,
                method,
                scores["all", "CALLS"][2],
                beside(percent(scores, "POWER"), powers[index]),
                beside(cell(scores, "MSE", digits=3), None if index else error),
                beside(percent(scores, "TYPE1_ERROR", 4), None if index else type_one),
                cell(scores, "FALSE_SNPS"),
            ])  # fmt: skip
    scores = lab.scores("scenario3b", lab.analyse("scenario3b", "mblasso"), *PUBLISHED)
    errors = cell(scores, "MSE", digits=3), percent(scores, "TYPE1_ERROR", 4), cell(scores, "FALSE_SNPS")
    rows.append(["3b", "MBLASSO", scores["all", "CALLS"][2], percent(scores, "POWER"), *errors])
    return markdown(
        ["scenario", "method", "traits", "power %", "MSE", "type I error %", "false SNPs a trait"], rows
    )


def importances(lab):
    qtns = read_table(lab.truth("scenario1"))["SNP"].unique(maintain_order=True)
    paper = {"TSLRF": ({0: 8.24, 3: 9.85}, 6.31), "TSRF": ({3: 4.59}, 2.69), "RF": ({3: 1.22}, "0.80")}
    rows = []
    for method, command, count in (
        ("TSLRF", "tslrf", None),
        ("TSRF", "tslrf --select stepwise", STEPWISE_TRAITS),
        ("RF", "tslrf --select none", FOREST_TRAITS),
    ):
        scores = lab.scores("scenario1", lab.analyse("scenario1", command, count), *PUBLISHED, count=count)
        each = [
            beside(f"{scores[qtn, 'IMPORTANCE'][0]:.1f}", paper[method][0].get(at))
            for at, qtn in enumerate(qtns)
        ]
        means = (
            beside(cell(scores, "IMPORTANCE"), paper[method][1]),
            f"{scores['other', 'IMPORTANCE'][0]:.2f}",
        )
        rows.append(
            [
                method,
                scores["all", "CALLS"][2],
                *each,
                *means,
                percent(scores, "EXACT_POWER"),
                percent(scores, "POWER"),
            ]
        )
    names = [f"QTN {number}" for number in range(1, 7)]
    return markdown(["method", "traits", *names, "mean", "other SNPs", "in top 20 %", "within 1 kb %"], rows)


def prediction(lab):
    paper = {"tslrf": "2.10", "tsrf": 2.37, "rf": 2.52, "svr": 2.53, "lmm": 3.44, "ann": "3.60"}
    rows = []
    for command, count in (
        ("crossval --method tslrf,mblasso,lmm,svr", 100),
        ("crossval --method tslrf,tsrf,rf,ann --trees 100", 10),
    ):
        found = read_table(f"{lab.analyse('scenario1', command, count)}.crossval.tsv")
        for (method,), own in found.group_by("METHOD", maintain_order=True):
            mae, r = (f"{own[name].mean():.2f} ± {own[name].std() / count**0.5:.2f}" for name in ("MAE", "R"))
            trees = command.partition("--trees ")[2] or 500
            label = f"{method}, {trees} trees" if method.endswith("rf") else method
            rows.append([label, count, beside(mae, paper.get(method)), f"{own['MAPE'].median():.2f}", r])
    return markdown(["method", "traits", "MAE", "MAPE (median)", "r"], rows)


def flowering(lab):
    paper = {
        "MBLASSO": ["17, -361, -307", "18, -169, -114", "17, -103, -52", "18, -124, -74"],
        "ISIS EM-BLASSO": ["14, -319, -275", "18, -140, -85", "19, -65, -8", "16, -99, -55"],
        "EM-BLASSO": ["3, -114, -104", "0, 149, 149", "4, 148, 160", "6, 23, 40"],
        "mixed model": ["3", "5", "1", "2"],
    }
    real, shuffled = (
        lab.chosen_traits(name, FLOWERING, times)
        for name, times in (("flowering", 0), ("flowering-shuffled", 25))
    )
    rows = []
    for method, traits, command in (
        ("MBLASSO", real, "mblasso --rule published"),
        ("MBLASSO, shuffled", shuffled, "mblasso --rule published"),
        ("ISIS EM-BLASSO", real, "mblasso --rule published --screen pearson"),
        ("EM-BLASSO", real, "mblasso --rule published --screen none"),
        ("mixed model", real, "lmm --exact --test raw"),
        ("default rule", real, "mblasso"),
    ):
        found = read_table(
            f"{lab.analyse(traits, command + ' --maf 0.1 --transform log --ancestries auto')}.traits.tsv"
        )
        cells = []
        for name, theirs in zip(FLOWERING, paper.get(method, [None] * 4), strict=True):
            count, aic, bic = (
                found.filter(pl.col("TRAIT").str.starts_with(name))["N_QTN", "AIC", "BIC"].mean().row(0)
            )
            cells.append(beside(f"{count:.3g}, {aic:.0f}, {bic:.0f}", theirs))
        rows.append([method, *cells])
    return markdown(["method", *FLOWERING], rows)


def flowering_genes(lab):
    options = "--maf 0.1 --genes {atwell}/genes.bed"
    real, shuffled = (
        lab.chosen_traits(name, TSLRF_FLOWERING, times)
        for name, times in (("tslrf-flowering", 0), ("tslrf-shuffled", 10))
    )
    listed, noise = (lab.analyse(traits, f"tslrf --rule published {options}") for traits in (real, shuffled))
    calls = read_table(f"{lab.analyse(real, f'tslrf {options}')}.qtn.tsv")

    def described(rows):
        return (
            "; ".join(f"{snp} ({(genes or '-').split(',')[0]})" for snp, genes in rows["SNP", "GENES"].rows())
            or "none"
        )

    rows = []
    for name in TSLRF_FLOWERING:
        own = pl.col("TRAIT").str.starts_with(name)
        fits = [
            "{:.0f}, {:.0f}".format(*read_table(f"{out}.traits.tsv").filter(own)["AIC", "BIC"].mean().row(0))
            for out in (listed, noise)
        ]
        rows.append(
            [
                name,
                *fits,
                described(read_table(f"{listed}.qtn.tsv").filter(own).sort("RANK")[:2]),
                described(calls.filter(own)),
            ]
        )
    return markdown(
        ["trait", "top 20: AIC, BIC", "shuffled", "ranks 1 and 2 (nearest gene)", "default calls"], rows
    )


TABLES = [screens, mblasso_power, importances, prediction, flowering, flowering_genes]
