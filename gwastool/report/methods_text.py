"""A methods paragraph with a run's own settings, and the works that it cites."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from gwastool.report.finished import FinishedRun
from gwastool.report.page import Block, Link, References, Text
from gwastool.wording import count_of

Options = Mapping[str, Any]

WORKS = {
    "Alexander et al. 2009": Link(
        "Alexander DH, Novembre J, Lange K (2009). Fast model-based estimation of ancestry in unrelated "
        "individuals. Genome Research 19:1655.",
        "https://doi.org/10.1101/gr.094052.109",
    ),
    "Guo et al. 2020": Link(
        "Guo H, Yu Z, An J, Han G, Ma Y, Tang R (2020). A two-stage mutual information based Bayesian lasso "
        "algorithm for multi-locus genome-wide association studies. Entropy 22:329.",
        "https://doi.org/10.3390/e22030329",
    ),
    "Kang et al. 2010": Link(
        "Kang HM, Sul JH, Service SK, et al. (2010). Variance component model to account for sample "
        "structure in genome-wide association studies. Nature Genetics 42:348.",
        "https://doi.org/10.1038/ng.548",
    ),
    "Sun et al. 2019": Link(
        "Sun J, Wu Q, Shen D, et al. (2019). TSLRF: two-stage algorithm based on least angle regression and "
        "random forest in genome-wide association studies. Scientific Reports 9:18034.",
        "https://doi.org/10.1038/s41598-019-54519-x",
    ),
    "Zhou and Stephens 2012": Link(
        "Zhou X, Stephens M (2012). Genome-wide efficient mixed-model analysis for association studies. "
        "Nature Genetics 44:821.",
        "https://doi.org/10.1038/ng.2310",
    ),
}
_SAMPLE_FILTERS = {
    "keep": "no entry in {}",
    "remove": "an entry in {}",
    "mind": "a missing rate above {:g}",
}
_SNP_FILTERS = {
    "extract": "no entry in {}",
    "exclude": "an entry in {}",
    "geno": "a missing rate above {:g}",
    "hwe": "an exact Hardy-Weinberg P below {:g}",
    "max_het": "heterozygosity above {:g}",
    "maf": "a minor allele frequency below {:g}",
    "min_mac": "fewer than {} minor alleles",
}


def _listed(items: list[str], word: str = "and") -> str:
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if len(items) > 1 else items[0]


def _file_names(paths: str | list[str]) -> str:
    return _listed([Path(path).name for path in ([paths] if isinstance(paths, str) else paths)])


def _scales(traits: pl.DataFrame) -> list[str]:
    if "SCALE" not in traits:
        return []
    tested = {
        "values": "the trait's own values",
        "ranks": "rank-normal scores of the trait",
        "ranked-residuals": "rank-normal scores of the trait's residuals from the covariates",
    }
    counts = traits["SCALE"].drop_nulls().value_counts(sort=True).rows()
    uses = [tested[scale] + f" ({count_of(count, 'trait')})" * (len(counts) > 1) for scale, count in counts]
    return (
        [f"Tests used {_listed(uses, 'or')}; effects are in the units of the analysed trait."] if uses else []
    )


def _range(counts: pl.Series) -> str:
    low, high = counts.to_numpy().min(), counts.to_numpy().max()
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def _data(run: FinishedRun, traits: pl.DataFrame) -> list[str]:
    options = run.options
    sizes = (
        f" ({_range(traits['N'])} samples; {_range(traits['M'])} SNPs after filtering)" if len(traits) else ""
    )
    sentences = [
        f"We analysed {count_of(len(traits), 'trait')}{sizes} with gwastool {run.record['version']}."
    ]
    if options.get("chr"):
        sentences.append(f"Only SNPs on chromosome {_listed(list(options['chr']), 'or')} were tested.")
    for what, filters in (("Samples", _SAMPLE_FILTERS), ("SNPs", _SNP_FILTERS)):
        given = {name: options[name] for name in filters if options.get(name) not in (None, [])}
        used = [
            filters[name].format(value if isinstance(value, int | float) else _file_names(value))
            for name, value in given.items()
            if value or name != "maf"
        ]
        if used:
            sentences.append(f"{what} with {_listed(used, 'or')} were removed.")
    sentences.append("Missing genotypes took the SNP's mean.")
    if options.get("duplicates") == "mean":
        sentences.append("Repeated measurements of a sample were averaged.")
    if scale := {"log": "natural logarithms", "rank": "rank-normal scores"}.get(options.get("transform", "")):
        sentences.append(f"Trait values were replaced by their {scale}.")
    return sentences


def _covariates(options: Options) -> list[str]:
    terms: list[str] = []
    if options.get("covar"):
        terms += options.get("covar_name") or [f"the columns of {_file_names(options['covar'])}"]
    if options.get("pcs"):
        terms.append(count_of(options["pcs"], "principal component"))
    if populations := options.get("ancestries"):
        number = "a cross-validated number of" if populations == "auto" else populations
        terms.append(f"ancestry proportions for {number} populations (Alexander et al. 2009)")
    return [f"The model was adjusted for {_listed(terms)}."] if terms else []


def _mblasso(options: Options) -> str:
    measures = {
        "both": "Pearson correlation and mutual information",
        "pearson": "Pearson correlation",
        "mi": "mutual information",
    }
    if options["screen"] == "none":
        return "Candidates came from the EM-Bayesian lasso of Guo et al. 2020, fitted to all SNPs."
    origin = "MBLASSO (Guo et al. 2020)" if options["screen"] == "both" else "a variant of Guo et al. 2020"
    size = f", keeping {options['screen_size']:,} a screen," if options.get("screen_size") else ""
    return (
        f"Candidates came from {origin}: SNPs were screened by "
        f"{measures[options['screen']]}{size} and selected by SCAD, and their effects were estimated by an "
        "EM-Bayesian lasso."
    )


def _tslrf(options: Options) -> str:
    origin = "TSLRF (Sun et al. 2019)" if options["select"] == "lars" else "a variant of Sun et al. 2019"
    steps = f"{options['screen_size']:,} steps of " if options.get("screen_size") else ""
    selected = {
        "lars": f"after polygenic correction, the SNPs selected by {steps}least angle regression",
        "stepwise": "the SNPs left by stepwise elimination",
        "none": "all SNPs",
    }[options["select"]]
    mtry = {None: "", "tune": " (mtry tuned by out-of-bag error)"}.get(
        options["mtry"], f" (mtry {options['mtry']})"
    )
    return (
        f"Candidates came from {origin}: "
        f"{selected} were ranked by permutation importance in a random forest of "
        f"{count_of(options['trees'], 'tree')}{mtry}."
    )


def _single_snp(options: Options) -> str:
    variance = (
        "refitted for each SNP (Zhou and Stephens 2012)"
        if options.get("exact")
        else "estimated once for each trait (Kang et al. 2010)"
    )
    loco = ", leaving the SNP's chromosome out of the kinship" if options.get("loco") else ""
    return f"Each SNP was tested alone in a linear mixed model, with variance components {variance}{loco}."


def _calling(run: FinishedRun, traits: pl.DataFrame) -> list[str]:
    options, command = run.options, run.record["command"]
    if options.get("rule") == "published":
        reported = (
            f"SNPs with LOD ≥ {options['lod']:g}"
            if command == "mblasso"
            else f"The top {options['top']} SNPs"
        )
        return [f"{reported} were reported; this rule does not control false positives."]
    null = "traits with no heritability" if options.get("loco") else "null traits"
    limit = f"the P that gives a genome-wide error rate of {options['alpha']:g} in {null}"
    sentences = [
        f"SNPs that passed {limit} were clumped by linkage disequilibrium, and each clump's best SNP was "
        "called, with a 95% credible set."
        if command == "lmm"
        else "Calls were made by forward selection in a linear mixed model, from the candidates and then the "
        f"whole genome: the kth call had to reach k times {limit}. Each has a 95% credible set, given the "
        "other calls."
    ]
    if options.get("loco"):
        sentences.append(
            "Polygenes on the tested chromosome count as signal, "
            "so that rate does not hold for polygenic traits."
        )
    return [*sentences, *_scales(traits)]


def association(run: FinishedRun, traits: pl.DataFrame) -> list[Block]:
    options, command = run.options, run.record["command"]
    sentences = [*_data(run, traits.filter(STATUS="ok")), *_covariates(options)]
    if "FACTORS" in traits and (coded := traits["FACTORS"].replace("NA", None).drop_nulls()).len():
        names = _listed(coded.str.split(",").explode().unique(maintain_order=True).to_list())
        sentences.append(
            f"{names} entered as factors for the {count_of(len(coded), 'trait')} that this fitted better."
        )
    if command != "lmm":
        sentences.append(_mblasso(options) if command == "mblasso" else _tslrf(options))
    if "scan.tsv" in run.record["files"]:
        sentences.append(_single_snp(options))
    sentences += _calling(run, traits.filter(STATUS="ok"))
    if command != "mblasso" or options["rule"] != "published" or "scan.tsv" in run.record["files"]:
        given = options.get("kinship")
        source = f"read from {Path(given).name}" if given else "computed from standardised genotypes"
        sentences.append(f"Kinship was {source}.")
    if options.get("genes"):
        around = "SNP" if options.get("rule") == "published" else "credible interval"
        window = f"{options['gene_window'] / 1000:g} kb"
        sentences.append(
            f"Genes within {window} of each {around} were taken from {Path(options['genes']).name}."
        )
    paragraph = " ".join([*sentences, f"The random seed was {options['seed']}."])
    return [Text(paragraph), References([work for citation, work in WORKS.items() if citation in paragraph])]
