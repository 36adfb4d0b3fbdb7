"""Every table that gwastool writes, with each column's type and meaning.

The writers take their columns from here, the readers their types, and docs/outputs.md its tables. A new
column goes at the end of its table, where it moves no column that an awk script counts on.
"""

from dataclasses import dataclass
from typing import Literal

from gwastool.settings.methods import ADDITIVE_PREDICTORS, Association

# A name is never missing, so a trait or chromosome may be called NA. Other text may be missing.
# A position is whole, unless the map is in cM.
Kind = Literal["name", "text", "whole", "real", "position"]


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    meaning: str
    method: str | None = None  # the only one that has it


@dataclass(frozen=True)
class Table:
    name: str
    row: str  # what it has a row for
    columns: tuple[Column, ...]

    @property
    def suffix(self) -> str:
        return f"{self.name}.tsv"

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def of(self, method: str) -> Table:
        return Table(self.name, self.row, tuple(one for one in self.columns if one.method in (None, method)))


_TRAIT = Column("TRAIT", "name", "the trait, as in the input")
_CHR = Column("CHR", "name", "the chromosome")
_BP = Column("BP", "position", "the position, in the map's unit")
_SNP = Column("SNP", "name", "the SNP's name")
_SITE = _CHR, _BP, _SNP
_ALLELES = (
    Column("A1", "name", "the allele that is counted"),
    Column("A2", "name", "the other allele"),
    Column("A1_FREQ", "real", "the frequency of A1 among the samples analysed"),
)
_SAMPLE = Column("FID", "name", "the sample's family"), Column("IID", "name", "its ID")
_TEST = (
    _TRAIT,
    *_SITE,
    *_ALLELES,
    Column("N", "whole", "the samples that have the trait"),
    Column("BETA", "real", "the effect of one copy of A1, in the trait's units after any `--transform`"),
    Column("SE", "real", "its standard error"),
    Column("P", "real", "the P value, which stops at 1e-300"),
    Column("LOG10P", "real", "-log10 P, which does not stop"),
)
_FOUND_BY = Column(
    "FOUND_BY",
    "text",
    "every route that picked the SNP: `pearson1`, `pearson2`, `mi1`, `mi2`, `lars` or `scan`; "
    "in a joint analysis, `contrast1` or `contrast2`; for the comparators, `all` or `forest`",
)
_CALL = Column("CALL", "whole", "the call's number within its trait, along the genome")
_LEAD = Column("LEAD", "name", "the call's SNP")
_R2 = Column("R2", "real", "r² with the call's SNP")
_LOD = Column("LOD", "real", "the paper's LOD score; `NA` where the effect is next to nothing", "mblasso")
_RANKING = (
    Column("IMPORTANCE", "real", "%IncMSE in the forest", "tslrf"),
    Column("RANK", "whole", "the rank by that importance", "tslrf"),
)
_PROBABILITY = Column("PROBABILITY", "real", "that the SNP, or one linked to it, is a QTN")
_STATUS = Column("STATUS", "name", "`ok`, or why the trait failed")

_DOMINANCE = (
    Column("DOMINANCE", "real", "how far heterozygotes lie above the middle of the two homozygotes"),
    Column("DOMINANCE_SE", "real", "its standard error"),
)
_LOCUS = (
    *_TEST,
    Column(
        "PVE",
        "real",
        "the variance of the locus's effects, as a fraction of the trait's; scaled down if the calls' "
        "would sum to more than they explain together",
    ),
    _FOUND_BY,
    Column("CS_START", "position", "the credible set's first position"),
    Column("CS_END", "position", "its last position"),
    Column("CS_SIZE", "whole", "its number of SNPs"),
    Column("GENES", "text", "with `--genes`, those in or near the region, nearest first"),
    _CALL,
    _LOD,
    *_RANKING,
    _PROBABILITY,
    Column(
        "REGION_START",
        "position",
        "the start of the stretch that holds the cause, even if that is not genotyped",
    ),
    Column("REGION_END", "position", "its end"),
    Column("BETA_SHRUNK", "real", "the effect to expect in new data: `BETA`, less the luck of being found"),
    Column("TWINS", "text", "SNPs elsewhere with the very same genotypes, of which the first 20"),
    *_DOMINANCE,
    Column(
        "MODE",
        "text",
        "[how A1 acts](methods.md#dominance): `additive`, `partial`, `dominant`, `recessive` or "
        "`overdominant`",
    ),
    Column("RAISING", "text", "the allele that raises the trait: A1 if `BETA` is positive, and else A2"),
)
QTN = Table("qtn", "call", _LOCUS)
LOCI = Table(
    "loci",
    "locus of probability 0.05 or more, and at least five a trait, likeliest first",
    (
        *_LOCUS,
        Column("CALLED", "whole", "1 if the default rule calls it"),
        Column("PUBLISHED", "whole", "1 if the paper's rule lists a SNP of the locus"),
    ),
)
CANDIDATES = Table(
    "candidates",
    "SNP in the method's second stage",
    (
        _TRAIT,
        *_SITE,
        *_ALLELES,
        Column("PUBLISHED", "whole", "1 if the SNP passes the paper's rule"),
        Column("EFFECT", "real", "EM-BLASSO's shrunken effect", "mblasso"),
        _LOD,
        Column(
            "PVE", "real", "`EFFECT`² times the genotype's variance, as a fraction of the trait's", "mblasso"
        ),
        Column("LARS_STEP", "whole", "when the SNP entered", "tslrf"),
        *_RANKING,
        _FOUND_BY,
        _PROBABILITY,
    ),
)
TRAITS = Table(
    "traits",
    "trait",
    (
        _TRAIT,
        _STATUS,
        Column("N", "whole", "samples analysed"),
        Column("M", "whole", "SNPs tested"),
        Column("H2", "real", "the share of the variance, after covariates, that the kinship explains"),
        Column(
            "LAMBDA_GC",
            "real",
            "genomic inflation of the scan; without a scan of the whole genome, of 20,000 evenly spaced SNPs "
            "(5,000 from 2,000 samples up)",
        ),
        Column(
            "THRESHOLD",
            "real",
            "the P that a SNP must beat when tested alone; for a trait with ties, only with a scan",
        ),
        Column("N_QTN", "whole", "rows in `PREFIX.qtn.tsv`"),
        Column("N_PUBLISHED", "whole", "SNPs under the paper's rule, whichever rule was reported"),
        Column("PVE", "real", "the share of the variance that the reported SNPs add, by least squares"),
        Column("AIC", "real", "of that fit, as R's `lm` gives it"),
        Column("BIC", "real", "likewise"),
        Column("N_CALIBRATED", "whole", "calls under the default rule, whichever rule was reported"),
        Column("SCALE", "text", "what was tested: the `values`, their `ranks`, or the `ranked-residuals`"),
        Column(
            "FACTORS",
            "text",
            "the covariates of whole numbers that were [made factors](inputs.md#covariates)",
        ),
        Column(
            "MODEL",
            "text",
            "`normal`; `latent` where [ties stand for hidden values](methods.md#ties); "
            "or [`joint`](methods.md#joint-analysis)",
        ),
        Column(
            "HIDDEN_GROUPS",
            "whole",
            "the [groups of samples](methods.md#hidden-groups) that were allowed for",
        ),
        Column(
            "GENE_ACTION",
            "text",
            "`genotypic` if [dominance](methods.md#dominance) was allowed, else `additive`",
        ),
    ),
)
CREDIBLE = Table(
    "credible",
    "member of a call's credible set",
    (
        _TRAIT,
        _CALL,
        _LEAD,
        *_SITE,
        Column("PROBABILITY", "real", "that it is the cause, if one of them is"),
        _R2,
    ),
)
GROUPS = Table(
    "groups",
    "genotype of a call",
    (
        _TRAIT,
        _CALL,
        _SNP,
        Column("GENOTYPE", "name", "its alleles"),
        Column("COPIES", "whole", "its copies of A1"),
        Column("N", "whole", "the samples that have it"),
        Column("MEAN", "real", "their trait's mean"),
        Column("MIN", "real", "its lowest value"),
        Column("Q1", "real", "its lower quartile"),
        Column("MEDIAN", "real", "its median"),
        Column("Q3", "real", "its upper quartile"),
        Column("MAX", "real", "its highest value"),
    ),
)
LINES = Table(
    "lines",
    "genotyped line and trait with a call, from the highest `EFFECT_SUM` down",
    (
        _TRAIT,
        *_SAMPLE,
        Column("OBSERVED", "real", "the line's value, if it was analysed"),
        Column("N_RAISING", "whole", "its copies of the calls' `RAISING` alleles, where it has a genotype"),
        Column(
            "EFFECT_SUM",
            "real",
            "the sum of `BETA` times its copies of A1, less that of an average analysed line; a missing "
            "genotype counts as average",
        ),
        Column("GENOTYPES", "name", "its genotype at call 1, 2 and so on, between commas; `.` if missing"),
        Column("COPIES", "name", "its copies of the raising allele at each, likewise"),
    ),
)
GENES = Table(
    "genes",
    "gene near a call",
    (
        _TRAIT,
        _CALL,
        _LEAD,
        _CHR,
        Column("GENE", "name", "the gene's name"),
        Column("START", "whole", "its first base"),
        Column("END", "whole", "its last base"),
        Column("STRAND", "name", "`+`, `-` or `.`"),
        Column("DISTANCE", "whole", "from the call's SNP, and 0 if the gene holds it"),
        Column("ID", "text", "its identifier, if the annotation has one beside the name"),
        Column("DESCRIPTION", "text", "what the annotation says of it"),
    ),
)
SCAN = Table("scan", "SNP and trait", _TEST)
GENOTYPIC_SCAN = Table(SCAN.name, SCAN.row, (*_TEST, *_DOMINANCE))
LD = Table(
    "ld",
    "SNP around a call",
    (
        _TRAIT,
        _CALL,
        *_SITE,
        _R2,
        Column("BLOCK", "text", "for up to 40 of them, the r² in percent with each of those, between commas"),
    ),
)

_BY_PATTERN = (
    Column("LOG10P_SAME", "real", "-log10 P for an effect that is the same in every environment"),
    Column("LOG10P_FREE", "real", "and for effects that are free to differ, as in GEMMA's multivariate test"),
)
_VARYING = (
    Column("VARIES", "real", "the probability that the effect differs between environments"),
    Column(
        "ACTS_ON",
        "text",
        "the environments or traits in which the effect, or its dominance, is over twice its standard "
        "error; a comma in a name becomes a semicolon",
    ),
)
# A joint analysis adds these to its tables of calls and loci, and the first two to its scan.
JOINT = Table("qtn", "call, and in a joint analysis ends in these columns", (*_BY_PATTERN, *_VARYING))
EFFECTS = Table(
    "effects",
    "call and environment of a joint analysis",
    (
        _TRAIT,
        _CALL,
        _SNP,
        Column("ENV", "name", "the environment, or the column of `--joint`"),
        Column(
            "BETA",
            "real",
            "the effect of one copy of A1 there; `NA` if the lines grown there all have one genotype",
        ),
        Column("SE", "real", "its standard error"),
    ),
)

_SPAN = (
    _CHR,
    Column("START", "position", "the first position of its calls"),
    Column("END", "position", "the last"),
    Column("SNP", "name", "the SNP of its strongest call"),
)
_NEAR = Column("GENES", "text", "the genes near that call")
SHARED = Table(
    "shared",
    "locus that has calls of several traits, with the most traits first",
    (
        *_SPAN,
        Column("LOG10P", "real", "that call's -log10 P"),
        _NEAR,
        Column("N_TRAITS", "whole", "the number of traits"),
        Column("TRAITS", "name", "their names, between commas; a comma in a name becomes a semicolon"),
    ),
)
COMPARED = Table(
    "compared",
    "trait and locus that any of the runs calls",
    (_TRAIT, *_SPAN, _NEAR, Column("N_RUNS", "whole", "the runs that call it")),
)

_METHOD = Column("METHOD", "name", "the method")
CROSSVAL = Table(
    "crossval",
    "trait and method",
    (
        _TRAIT,
        _METHOD,
        Column("MAE", "real", "mean absolute error, in trait units"),
        Column("MAPE", "real", "mean absolute error as a fraction of the value; `NA` if a value is 0"),
        Column("R", "real", "the correlation over all folds; slightly negative if nothing can be predicted"),
        Column("N", "whole", "samples"),
        _STATUS,
    ),
)
PREDICTIONS = Table(
    "predictions",
    "trait, method and sample",
    (
        _TRAIT,
        _METHOD,
        *_SAMPLE,
        Column("FOLD", "whole", "the fold that held the sample out"),
        Column("OBSERVED", "real", "its value"),
        Column("PREDICTED", "real", "its prediction"),
    ),
)

PREDICTED = Table(
    "predicted",
    "trait and line",
    (
        Column("TRAIT", "name", "the trait, or TRAIT@ENV in one environment of a trial"),
        *_SAMPLE,
        Column(
            "OBSERVED", "real", "the line's own value or adjusted mean; `NA` if the model did not have one"
        ),
        Column("PREDICTED", "real", "its genetic value, in the trait's units and at average covariates"),
        Column(
            "RELIABILITY",
            "real",
            "the share of the uncertainty about that value that the data remove, from 0 to 1; only with "
            "`bayes` and `lmm`",
        ),
    ),
)
MODELS = Table(
    "models",
    "trait that was predicted",
    (
        PREDICTED.columns[0],
        _STATUS,
        _METHOD,
        Column("N", "whole", "the lines that the model was fitted on"),
        Column("M", "whole", "its SNPs"),
        Column("INTERCEPT", "real", "what the sum of a line's scores lacks of `PREDICTED`"),
    ),
)
OFFSETS = Table(
    "offsets",
    "trait and line, if families that show in the missing calls differ in the trait",
    (
        PREDICTED.columns[0],
        *_SAMPLE,
        Column("OFFSET", "real", "the family's part of `PREDICTED`, which scores lack"),
    ),
)
SCORES = Table("scores", "SNP, and then a column for each trait", (_SNP, *_ALLELES[:2], _CHR, _BP))
# What a run keeps of a trait until all the columns of SCORES are known.
WEIGHTS = Table(
    SCORES.name,
    "SNP with an effect",
    (_TRAIT, Column("ROW", "whole", "in the genotypes"), Column("BETA", "real", "of A1")),
)

_MISSING = Column("MISSING", "real", "the share of calls missing")
_HET = Column("HET", "real", "the share of calls that are heterozygous")
_REMOVED_BY = Column("REMOVED_BY", "text", "the first filter that it failed")
VARIANTS = Table(
    "variants",
    "SNP that qc read",
    (
        *_SITE,
        *_ALLELES,
        Column("MAF", "real", "the frequency of the minor allele"),
        _MISSING,
        _HET,
        Column("HWE_P", "real", "the test of Hardy-Weinberg equilibrium"),
        _REMOVED_BY,
    ),
)
SAMPLES = Table(
    "samples",
    "sample that qc read",
    (
        *_SAMPLE,
        _MISSING,
        _HET,
        Column("DUPLICATE_OF", "text", "the first earlier sample with nearly the same genotypes"),
        Column("DISCORDANCE", "real", "the share of calls at which the two differ"),
        _REMOVED_BY,
    ),
)
PHENOTYPES = Table(
    "phenotypes",
    "trait that qc read",
    (
        _TRAIT,
        Column("N", "whole", "samples that stay and have a value"),
        Column("N_MISSING", "whole", "those that have none"),
        Column("N_DISTINCT", "whole", "different values"),
        *(Column(name, "real", "of the values") for name in ("MEAN", "SD", "MIN", "MEDIAN", "MAX", "SKEW")),
        Column("N_REMOVED", "whole", "samples with a value that the filters removed"),
    ),
)
TRIAL = Table(
    "trial",
    "trait over all environments, and in each",
    (
        _TRAIT,
        Column("ENV", "text", "the environment, or `NA` for all together"),
        Column("LINES", "whole", "the lines measured, with or without genotypes"),
        Column("PLOTS", "whole", "their plots"),
        Column("MEAN", "real", "the mean of their adjusted means"),
        Column("H2", "real", "the heritability of a line's mean; `NA` if no line is replicated"),
        Column("V_LINE", "real", "the variance between lines"),
        Column("V_GXE", "real", "of lines by environments; `NA` if it cannot be told from the residual"),
        Column(
            "V_RESIDUAL", "real", "between plots. A column `V_DESIGN_NAME` follows for each design factor"
        ),
    ),
)
MEANS = Table("means", "line", _SAMPLE)
TRIAL_TABLES = MEANS, TRIAL  # of all traits, even in a shard
# These go on with a column of numbers for each component, population, trait or sample.
PCS, ANCESTRY, ADMIXTURE, PHENO, KINSHIP = (
    Table(name, "sample", _SAMPLE) for name in ("pcs", "ancestry", "admixture", "pheno", "kinship")
)
_SIMULATED = Column("BETA", "real", "the true effect"), Column("H2", "real", "its share of the variance")
TRUTH = Table(
    "truth",
    "simulated QTN",
    (
        _TRAIT,
        *_SITE,
        *_SIMULATED,
        *_ALLELES,
        Column("SCALE", "name", "`trait` or `liability`"),
        Column("DOMINANCE", "real", "the true effect of heterozygosity"),
        Column("MODE", "text", "how A1 acts"),
    ),
)
GXE = Table(
    "gxe",
    "simulated QTN in each environment",
    (
        _TRAIT,
        Column("SNP", "name", "the QTN"),
        Column("PATTERN", "text", "how its effect differs between environments"),
        Column("ENV", "text", "the environment"),
        _SIMULATED[0],
    ),
)
EPISTASIS = Table(
    "epistasis",
    "simulated pair",
    (Column("SNP1", "name", "one SNP"), Column("SNP2", "name", "the other"), *_SIMULATED),
)
_METRIC = Column("METRIC", "name", "what is measured")
_ERROR = Column("SE", "real", "its Monte Carlo error")
EVALUATION = Table(
    "evaluation",
    "run, QTN and metric",
    (
        _METHOD,
        Column("QTN", "name", "a QTN, or `all`"),
        _METRIC,
        Column("VALUE", "real", "the mean over traits"),
        _ERROR,
        Column("N", "whole", "the traits behind it"),
    ),
)
COMPARISON = Table(
    "comparison",
    "pair of runs and metric",
    (
        Column("METHOD1", "name", "one run"),
        Column("METHOD2", "name", "the other"),
        _METRIC,
        Column("PAIRED_BY", "name", "`qtn` or `trait`"),
        Column("DIFFERENCE", "real", "the first minus the second"),
        _ERROR,
        Column("T", "real", "the paired t statistic"),
        Column("N", "whole", "pairs"),
        Column("P", "real", "its two-sided P"),
    ),
)


def with_joint_columns(table: Table) -> Table:
    more = {QTN.name: JOINT.columns, LOCI.name: JOINT.columns, SCAN.name: _BY_PATTERN}.get(table.name, ())
    return Table(table.name, table.row, (*table.columns, *more))


def association_tables(association: Association, joint: bool) -> list[Table]:
    """The main table, which `--out -` prints, comes first."""
    scan = GENOTYPIC_SCAN if association.genotypic_scan else SCAN
    tables = [
        *([QTN, CANDIDATES] if association.two_stage else [scan, QTN]),
        TRAITS,
        CREDIBLE,
        GROUPS,
        LINES,
        *[LOCI] * bool(association.two_stage),
        *[GENES] * bool(association.genes),
        *[scan, LD] * bool(association.scanning),
    ]
    tables = [*map(with_joint_columns, tables), EFFECTS] if joint else tables
    return [table.of(association.method.name) for table in dict.fromkeys(tables)]


def prediction_tables(method: str) -> list[Table]:
    return [PREDICTED, MODELS, *[WEIGHTS] * (method in ADDITIVE_PREDICTORS), *[OFFSETS] * (method == "bayes")]
