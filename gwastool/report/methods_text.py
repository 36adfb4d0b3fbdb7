"""A methods paragraph with a run's own settings, and the works that it cites."""

from pathlib import Path

import polars as pl

from gwastool import schema
from gwastool.report.finished import FinishedRun
from gwastool.report.page import Block, Link, References, Text
from gwastool.settings.methods import Association, Lmm, Mblasso, Tslrf
from gwastool.settings.requests import AssociationRequest
from gwastool.wording import count_of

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
    "Zhou and Stephens 2014": Link(
        "Zhou X, Stephens M (2014). Efficient multivariate linear mixed model algorithms for genome-wide "
        "association studies. Nature Methods 11:407.",
        "https://doi.org/10.1038/nmeth.2848",
    ),
    "Zhou et al. 2013": Link(
        "Zhou X, Carbonetto P, Stephens M (2013). Polygenic modeling with Bayesian sparse linear mixed "
        "models. PLoS Genetics 9:e1003264.",
        "https://doi.org/10.1371/journal.pgen.1003264",
    ),
}
_SAMPLE_FILTERS = {
    "keep": "no entry in {}",
    "remove": "an entry in {}",
    "mind": "a missing rate above {:g}",
}
_SNP_FILTERS = {
    "exclude": "an entry in {}",
    "geno": "a missing rate above {:g}",
    "hwe": "a Hardy-Weinberg P below {:g}",
    "max_het": "heterozygosity above {:g}",
    "maf": "a minor allele frequency below {:g}",
    "min_mac": "fewer than {} minor alleles",
}


def _listed(items: list[str], word: str = "and") -> str:
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if len(items) > 1 else items[0]


def _file_names(paths: tuple[str, ...]) -> str:
    return _listed([Path(path).name for path in paths])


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
    request, given = run.request, run.filters.as_options()
    sizes = (
        f" ({_range(traits['N'])} samples; {_range(traits['M'])} SNPs after filtering)" if len(traits) else ""
    )
    sentences = [
        f"We analysed {count_of(len(traits), 'trait')}{sizes} with gwastool {run.record['version']}."
    ]
    if request.filters.chr:
        sentences.append(f"Only SNPs on chromosome {_listed(list(request.filters.chr), 'or')} were tested.")
    if request.filters.extract:
        sentences.append(f"Only SNPs listed in {_file_names(request.filters.extract)} were tested.")
    for what, filters in (("Samples", _SAMPLE_FILTERS), ("SNPs", _SNP_FILTERS)):
        used = [
            phrase.format(_file_names(value) if isinstance(value, tuple) else value)
            for name, phrase in filters.items()
            if (value := given[name]) or (value == 0 and name != "maf")
        ]
        if used:
            sentences.append(f"{what} with {_listed(used, 'or')} were removed.")
    if request.filters.var_filter:
        sentences.append("Sites that failed their FILTER were removed.")
    filled = ", or were imputed from linked SNPs where loci were placed" * ("GENE_ACTION" in traits)
    sentences.append(f"Missing genotypes took the SNP's mean{filled}.")
    if request.traits.is_trial:
        design = (
            f", with {_listed(list(request.traits.design))} as random effects"
            if request.traits.design
            else ""
        )
        where = "in each environment" if request.traits.env else "over all plots"
        sentences.append(f"Each line's adjusted mean {where} came from a mixed model fitted by REML{design}.")
    elif request.tables.duplicates == "mean":
        sentences.append("Repeated measurements of a sample were averaged.")
    if scale := {"log": "natural logarithms", "rank": "rank-normal scores"}.get(request.traits.transform):
        sentences.append(f"Trait values were replaced by their {scale}.")
    return sentences


def _covariates(request: AssociationRequest, traits: pl.DataFrame) -> list[str]:
    terms: list[str] = []
    if request.traits.covar:
        terms += request.traits.covar_name or [f"the columns of {_file_names(request.traits.covar)}"]
    if request.model.pcs:
        terms.append(count_of(request.model.pcs, "principal component"))
    if populations := request.model.ancestries:
        number = "a cross-validated number of" if populations == "auto" else populations
        terms.append(f"ancestry proportions for {number} populations (Alexander et al. 2009)")
    sentences = [f"The model was adjusted for {_listed(terms)}."] if terms else []
    if "FACTORS" in traits and (coded := traits["FACTORS"].drop_nulls()).len():
        names = _listed(coded.str.split(",").explode().unique(maintain_order=True).to_list())
        sentences.append(
            f"For {count_of(len(coded), 'trait')}, a factor fitted better than a slope for {names}."
        )
    return sentences


def _mblasso(method: Mblasso) -> str:
    measures = {
        "both": "Pearson correlation and mutual information",
        "pearson": "Pearson correlation",
        "mi": "mutual information",
    }
    if method.screen == "none":
        return "Candidates came from the EM-Bayesian lasso of Guo et al. 2020, fitted to all SNPs."
    origin = "MBLASSO (Guo et al. 2020)" if method.screen == "both" else "a variant of Guo et al. 2020"
    size = f", keeping {method.screen_size:,} a screen," if method.screen_size else ""
    return (
        f"Candidates came from {origin}: SNPs were screened by "
        f"{measures[method.screen]}{size} and selected by SCAD, and their effects were estimated by an "
        "EM-Bayesian lasso."
    )


def _tslrf(method: Tslrf) -> str:
    origin = "TSLRF (Sun et al. 2019)" if method.select == "lars" else "a variant of Sun et al. 2019"
    steps = f"{method.screen_size:,} steps of " if method.screen_size else ""
    selected = {
        "lars": f"after polygenic correction, the SNPs selected by {steps}least angle regression",
        "stepwise": "the SNPs left by stepwise elimination",
        "none": "all SNPs",
    }[method.select]
    mtry = (
        " (mtry tuned by out-of-bag error)"
        if method.mtry == "tune"
        else f" (mtry {method.mtry})" * bool(method.mtry)
    )
    return (
        f"Candidates came from {origin}: "
        f"{selected} were ranked by permutation importance in a random forest of "
        f"{count_of(method.trees, 'tree')}{mtry}."
    )


def _single_snp(method: Lmm) -> str:
    variance = (
        "refitted for each SNP (Zhou and Stephens 2012)"
        if method.exact
        else "estimated once for each trait (Kang et al. 2010)"
    )
    loco = ", leaving the SNP's chromosome out of the kinship" if method.loco else ""
    return f"Each SNP was tested alone in a linear mixed model, with variance components {variance}{loco}."


def _joint(request: AssociationRequest, traits: pl.DataFrame) -> list[str]:
    if "MODEL" not in traits or "joint" not in traits["MODEL"]:
        return []
    joined = [f"{_listed(list(columns))} (as {name})" for name, columns in request.traits.joined.items()]
    what = f"The traits {'; and '.join(joined)}" if joined else "Environments"
    return [
        f"{what} were analysed jointly, with unstructured genetic and residual covariances (Zhou and "
        "Stephens 2014). The evidence for a locus was averaged over an effect that is the same in all, "
        "effects that vary freely, and an effect in one alone."
    ]


def _genotypic(traits: pl.DataFrame) -> bool:
    return "GENE_ACTION" in traits and "genotypic" in traits["GENE_ACTION"]


def _averaging(settings: Association, traits: pl.DataFrame) -> list[str]:
    calling, latent = settings.calling, len(traits.filter(MODEL="latent"))
    rule = (
        f"at a genome-wide error rate of {calling.alpha:g} in null traits"
        if calling.fdr is None
        else f"up to an expected false discovery rate of {calling.fdr:g}"
    )
    return [
        "Each locus's posterior probability came from Gibbs sampling over multi-locus linear mixed models "
        "(after Zhou et al. 2013), starting from the candidates and searching the whole genome.",
        *[f"For {count_of(latent, 'trait')} with ties, the model was fitted to latent normal values."]
        * bool(latent),
        *["Each locus could be additive, dominant, recessive or overdominant."] * _genotypic(traits),
        f"Loci were called {rule}. Each has a 95% credible set, given the other likely loci.",
    ]


def _calling(settings: Association, traits: pl.DataFrame, averaged: bool) -> list[str]:
    if settings.two_stage and settings.calling.rule == "published":
        rule = settings.two_stage.published_rule.replace(">=", "≥")
        return [f"SNPs were reported by the published rule ({rule}), which does not control false positives."]
    loco = bool(settings.scanning and settings.scanning.loco)
    null = "traits with no heritability" if loco else "null traits"
    limit = f"the P that gives a genome-wide error rate of {settings.calling.alpha:g} in {null}"
    if not settings.two_stage:
        sentences = [
            f"SNPs that passed {limit} were clumped by linkage disequilibrium, and each clump's best SNP "
            "was called, with a 95% credible set."
        ]
    elif averaged:
        sentences = _averaging(settings, traits)
    else:  # a run of 0.1.0
        sentences = [
            "Calls were made by forward selection in a linear mixed model, from the candidates and then the "
            f"whole genome: the kth call had to reach k times {limit}. Each has a 95% credible set, given "
            "the other calls."
        ]
    if "HIDDEN_GROUPS" in traits and (grouped := len(traits.filter(pl.col("HIDDEN_GROUPS") > 0))):
        sentences.append(
            f"For {count_of(grouped, 'trait')}, clusters of samples with similar genotypes or missing calls "
            "were fitted as fixed effects."
        )
    if loco:
        sentences.append(
            "Polygenes on the tested chromosome count as signal, "
            "so that rate does not hold for polygenic traits."
        )
    return [*sentences, *_scales(traits)]


def association(run: FinishedRun, traits: pl.DataFrame) -> list[Block]:
    request, analysed = run.request, traits.filter(STATUS="ok")
    settings, method = request.association, request.association.method
    published = settings.calling.rule == "published"
    sentences = [*_data(run, analysed), *_covariates(request, analysed), *_joint(request, analysed)]
    if isinstance(method, Mblasso | Tslrf):
        sentences.append(_mblasso(method) if isinstance(method, Mblasso) else _tslrf(method))
    if settings.scanning:
        sentences.append(_single_snp(settings.scanning))
    if settings.genotypic_scan:
        sentences.append(
            "Its additive and dominance effects were tested together, on two degrees of freedom."
        )
    sentences += _calling(settings, analysed, run.wrote(schema.LOCI))
    if settings.scanning or not (published and isinstance(method, Mblasso)):
        given = request.traits.kinship
        source = f"read from {Path(given).name}" if given else "computed from standardised genotypes"
        sentences.append(f"Kinship was {source}.")
    if settings.genes:
        interval = "call's region" if "MODEL" in traits else "credible interval"
        around, window = "SNP" if published else interval, f"{settings.gene_window / 1000:g} kb"
        sentences.append(
            f"Genes within {window} of each {around} were taken from {Path(settings.genes).name}."
        )
    paragraph = " ".join([*sentences, f"The random seed was {request.model.seed}."])
    return [Text(paragraph), References([work for citation, work in WORKS.items() if citation in paragraph])]
