"""Checks the default rule: its errors, power, probabilities and intervals."""

from itertools import pairwise

import numpy as np
import polars as pl
from bed_reader import open_bed

from benchmarks.cells import percent, rate
from benchmarks.common import markdown, read_table

METHODS = "mblasso", "tslrf"
# Traits for the peers that are too slow for all: GEMMA takes 15 s for one on atwell.
GEMMA_TRAITS = {"scenario1": 500, "atwell-eight": 30, "rice-eight": 100}
SUSIE_TRAITS = {"scenario1": 100}
# Runs on fewer than all the traits.
_FEWER = {
    method: dict.fromkeys(["atwell-eight+covariate", "binary-major", "mendelian"], count)
    for method, count in zip(METHODS, (200, 100), strict=True)
}
_BANDS = [0.1, 0.25, 0.5, 0.75, 0.9]


def trait_count(lab, traits, method):
    return None if lab.all_traits else _FEWER.get(method, {}).get(traits)


def analysed(lab, traits, method, options=""):
    """The forest takes most of TSLRF's time, and bears on the calls only through its top 20."""
    small_forest = method == "tslrf" and not lab.all_traits and lab.panel(traits).name != "atwell"
    return lab.analyse(
        traits, f"{method} {options}" + " --trees 20" * small_forest, trait_count(lab, traits, method)
    )


def known_genes(lab):
    known = {
        "33_avrRpm1": "RPM1",
        "34_avrRpt2": "RPS2",
        "32_avrPphB": "RPS5",
        "44_FRI": "FRI",
        "16_Na23": "HKT1",
    }
    traits = lab.chosen_traits("known", known, 0)
    runs = [
        read_table(f"{lab.analyse(traits, method + ' --genes {atwell}/genes.bed')}.qtn.tsv")
        for method in ("mblasso", "tslrf", "lmm")
    ]
    rows = []
    for trait, gene in known.items():
        cells = []
        for calls in runs:
            own = calls.filter(TRAIT=trait)
            near = own.filter(pl.col("GENES").str.split(",").list.contains(gene)).sort("LOG10P")
            cells.append(
                f"{near['SNP'][-1]}, {near['LOG10P'][-1]:.1f} ({len(own)})" if len(near) else "not found"
            )
        rows.append([trait, gene, *cells])
    return markdown(["trait", "gene", "mblasso", "tslrf", "lmm"], rows)


def peer_row(lab, traits, method, results, count=500, options=()):
    scores = lab.scores(traits, results, *options, count=count)
    return [lab.panel(traits).name, method, count, percent(scores, "LOCUS_POWER"), percent(scores, "FDR")]


def own_rows(lab, traits):
    ours = lab.analyse(traits, "mblasso")
    rows = [peer_row(lab, traits, method, lab.analyse(traits, method)) for method in METHODS]
    rows.append(peer_row(lab, traits, "mblasso, published rule", ours, options=("--rule", "published")))
    for peer, counts in (("GEMMA", GEMMA_TRAITS), ("susieR", SUSIE_TRAITS)):
        if counts.get(traits, 500) < 500:
            rows.append(peer_row(lab, traits, f"mblasso, {peer}'s traits", ours, counts[traits]))
    return rows


def peers(lab):
    rows = []
    for traits, count in GEMMA_TRAITS.items():
        rows += own_rows(lab, traits)
        if few := SUSIE_TRAITS.get(traits):
            rows.append(peer_row(lab, traits, "susieR", lab.susie(traits, few), few))
        rows.append(peer_row(lab, traits, "GEMMA", lab.gemma(traits, count), count))
        rows += [peer_row(lab, traits, *named) for named in lab.panicle(traits, 500).items()]
    return markdown(["panel", "method", "traits", "locus power %", "FDR %"], rows)


NULLS = [
    ("polygenic", "polygenes, 50%", "", True),
    ("skewed", "log-normal noise, polygenes 20%", "", False),
    ("binary", "0/1, a quarter affected, polygenes 30%", "", False),
    ("shuffled", "the 107 real traits, shuffled five times", "", False),
    ("polygenic+covariate", "polygenes and a strong skewed covariate", "", False),
    ("rice-polygenic", "polygenes, 50%", "", True),
    ("rice-binary", "0/1, a fifth affected, polygenes 50%", "", False),
    ("rice-skewed", "exp(2z) of the polygenic traits", "--pcs 3", False),
    ("rice-zeros", "the same as 0-4 scores, 84% zeros", "--pcs 3", False),
    ("rice-censored", "the same, with the highest 31% cut off", "", False),
    ("rice-groups", "the same, with a mean for each of five subpopulations", "", True),
    ("soynam-families", "noise, and a mean for each family", "--screen-size 100", False),
    ("soynam-quarter", "the same, in every fourth line and with whole screens", "", True),
    ("inbred-polygenic", "polygenes, 10%", "", True),
    ("sim10k-polygenic", "polygenes, 50%", "", False),
    ("sim10k-polygenic", "the same", "--alpha 0.01", False),
    ("sim10k-polygenic", "the same", "--alpha 0.2", False),
    ("sim10k-polygenic", "the same", "--chr 1", False),
]


def nulls(lab):
    rows = []
    for traits, description, options, scanned in NULLS:
        found = {
            method: read_table(f"{analysed(lab, traits, method, options)}.traits.tsv")
            for method in (*METHODS, *["lmm"] * scanned)
        }
        rates = dict.fromkeys([*METHODS, "lmm"], "-") | {
            method: rate(own["N_QTN"] > 0) for method, own in found.items()
        }
        described = description + f", with `{options}`" * bool(options)
        rows.append(
            [
                lab.panel(traits).name,
                described,
                *rates.values(),
                f"{found['mblasso']['N_PUBLISHED'].mean():.1f}",
            ]
        )
    return markdown(["panel", "trait", "mblasso %", "tslrf %", "lmm %", "SNPs with LOD >= 3"], rows)


HARD_TRAITS = {
    "rice-one": "one QTN with 12%, polygenes 30%",
    "rice-three": "three QTNs with 32%, polygenes 25%",
    "rice-twenty": "20 QTNs of varied sizes with 70%",
    "rice-rare": "three rare QTNs with 37%, polygenes 20%",
    "mouse-eight": "eight QTNs with 24%, polygenes 30%",
    "outbred-many": "300 QTNs of varied sizes with 80%",
    "atwell-eight+covariate": "eight QTNs, polygenes and a strong skewed covariate",
    "binary-major": "0/1, one QTN with 60% of the liability",
    "mendelian": "0/1, one gene in 90 lines, 5% of them exceptions",
}


def hard_traits(lab):
    rows = []
    for traits, description in HARD_TRAITS.items():
        scores = [
            lab.scores(traits, analysed(lab, traits, method), count=trait_count(lab, traits, method))
            for method in METHODS
        ]
        cells = [percent(own, metric) for own in scores for metric in ("LOCUS_POWER", "FDR")]
        counts = ", ".join(str(own["all", "CALLS"][2]) for own in scores)
        rows.append([lab.panel(traits).name, description, counts, *cells])
    measures = [f"{method} {measure} %" for method in METHODS for measure in ("power", "FDR")]
    return markdown(["panel", "trait", "traits", *measures], rows)


def true_pairs(lab, traits, loci):
    """Each row of `loci`, by its index, with each QTN that it is linked to."""
    pairs = loci.with_row_index().join(read_table(lab.truth(traits)), on=["TRAIT", "CHR"], suffix="_QTN")
    with open_bed(f"{lab.genotypes(traits, complete=True)[1]}.bed") as bed:
        row_of = {name: row for row, name in enumerate(bed.sid)}
        copies = [
            bed.read(np.s_[:, [row_of[name] for name in pairs[column]]]) for column in ("SNP", "SNP_QTN")
        ]
    one, other = (np.nan_to_num(part - np.nanmean(part, axis=0)) for part in copies)
    r2 = (one * other).sum(axis=0) ** 2 / (one**2).sum(axis=0) / (other**2).sum(axis=0)
    return pairs.filter(((pl.col("BP") - pl.col("BP_QTN")).abs() <= 20_000) | pl.Series(r2 > 0.5))


def probabilities(lab):
    rows = []
    for traits in ("sim10k-varied", "rice-varied"):
        for method in METHODS:
            loci = read_table(f"{analysed(lab, traits, method)}.loci.tsv").filter(
                pl.col("PROBABILITY") >= 0.05
            )
            real = np.isin(np.arange(len(loci)), true_pairs(lab, traits, loci)["index"])
            stated = loci["PROBABILITY"].to_numpy()
            bands = [np.digitize(stated, _BANDS) == band for band in range(len(_BANDS) + 1)]
            cells = [f"{100 * stated[own].mean():.0f}: {rate(real[own], 0)}" for own in bands]
            rows.append([lab.panel(traits).name, method, *cells])
    edges = [0.05, *_BANDS, 1]
    return markdown(["panel", "method", *(f"{low}-{high}" for low, high in pairwise(edges))], rows)


def repeatability(lab):
    rows = []
    for traits in ("scenario1", "rice-eight", "atwell-eight", "binary"):
        first, second = (
            read_table(f"{lab.analyse(traits, f'mblasso --seed {seed}', 50)}.loci.tsv") for seed in (1, 2)
        )
        # A locus may have another lead, if that leads none in the first run. An unlisted one counts as 0.
        second = second.join(first.select("TRAIT", "SNP", TAKEN=True), on=["TRAIT", "SNP"], how="left")
        pairs = first.with_row_index().join(second, on=["TRAIT", "CHR"], how="left", suffix="_2")
        overlap = (pl.col("CS_START") <= pl.col("CS_END_2")) & (pl.col("CS_START_2") <= pl.col("CS_END"))
        overlap &= pl.col("TAKEN").is_null() | (pl.col("SNP") == pl.col("SNP_2"))
        again = (
            pl.col("PROBABILITY_2")
            .filter(overlap)
            .sort_by((pl.col("BP") - pl.col("BP_2")).abs().filter(overlap))
            .first()
        )
        moves = pairs.group_by("index").agg(move=(pl.first("PROBABILITY") - again.fill_null(0)).abs())["move"]
        trait = "0/1, no QTN" if traits == "binary" else "with QTNs"
        rows.append(
            [lab.panel(traits).name, trait, len(moves), f"{moves.mean():.3f}", f"{moves.quantile(0.95):.2f}"]
        )
    return markdown(["panel", "traits", "loci", "mean change", "95th percentile"], rows)


def _held(pairs, name):
    start, end = f"{name}_START", f"{name}_END"
    calls = pairs.group_by("index").agg(
        held=pl.col("BP_QTN").is_between(start, end).any(), width=(pl.col(end) - pl.col(start)).first() / 1000
    )
    return rate(calls["held"]), f"{calls['width'].median():,.0f}, {calls['width'].quantile(0.9):,.0f}"


def interval_row(lab, traits, method):
    hidden = " --exclude {work}/" + f"{traits}.snps" if traits.endswith("hidden") else ""
    calls = read_table(f"{analysed(lab, traits, method, hidden)}.qtn.tsv")
    pairs = true_pairs(lab, traits, calls)
    true = pairs["index"].n_unique()
    described = lab.panel(traits).name, "hidden" if hidden else "typed", method, f"{true} of {len(calls)}"
    each = len(pairs) / pairs.n_unique(["TRAIT", "SNP_QTN"])
    return [*described, f"{each:.2f}", *_held(pairs, "CS"), *_held(pairs, "REGION")]


def credible_sets(lab):
    runs = [(traits, "mblasso") for traits in GEMMA_TRAITS]
    runs += [(traits, method) for traits in ("atwell-hidden", "rice-hidden") for method in METHODS]
    runs += [
        (traits, method) for traits in ("f2-dense", "inbred-dense") for method in (*METHODS, "lmm --loco")
    ]
    header = [
        "panel",
        "cause",
        "method",
        "true calls",
        "calls a QTN",
        "in interval %",
        "kb",
        "in region %",
        "kb",
    ]
    return markdown(header, [interval_row(lab, *run) for run in runs])


TABLES = [known_genes, nulls, hard_traits, peers, probabilities, repeatability, credible_sets]
