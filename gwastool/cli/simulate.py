"""`gwastool simulate`"""

from typing import Any

import click

from gwastool.cli import options
from gwastool.cli.command import Decorator, combine, command, given_options, option, request_of
from gwastool.cli.options import FRACTION, POSITIVE, Number, choice, file_option
from gwastool.settings.inputs import GENOTYPE_FORMATS
from gwastool.settings.requests import SimulateRequest
from gwastool.settings.simulation import QTN_MODES, QTN_PATTERNS, Architecture, Population, TrialPlan

_NEW_GENOTYPES = "New genotypes, in place of a file"
_BELOW_ONE = Number(0, 1, max_open=True)
_INSIDE = Number(0, 1, min_open=True, max_open=True)


def _setting(group: str, name: str, kind: click.ParamType[Any], help: str) -> Decorator:
    defaults = {_NEW_GENOTYPES: Population, "Trials": TrialPlan}.get(group, Architecture)
    metavar = {click.IntRange: "N", Number: "X"}.get(type(kind))
    default = getattr(defaults, name.removeprefix("--").replace("-", "_"), None)
    return option(group, name, type=kind, default=default, metavar=metavar, help=help)


_population = combine(
    *(
        _setting(_NEW_GENOTYPES, *row)
        for row in (
            ("--samples", click.IntRange(2, 1_000_000), "Samples to make."),
            ("--snps", click.IntRange(1, 100_000_000), "SNPs to make."),
            ("--chromosomes", click.IntRange(1, 100_000), "Chromosomes."),
            ("--spacing", click.IntRange(1, 100_000_000), "Mean distance between SNPs, in bp."),
            (
                "--ld-decay",
                click.IntRange(0, 10**10),
                "Distance in bp at which r2 about halves; 0 for no LD.",
            ),
            ("--populations", click.IntRange(1, 100), "Ancestral populations."),
            ("--fst", _INSIDE, "How far they have drifted apart."),
            ("--admixture", Number(0, 1000), "Dirichlet parameter of ancestry; 0 for unmixed samples."),
            ("--inbreeding", FRACTION, "Inbreeding coefficient; 1 for pure lines."),
            ("--missing-rate", _BELOW_ONE, "Share of calls missing."),
            ("--dosage-r2", Number(0.05, 1), "Write dosages with about this r2 to the true genotypes."),
            (
                "--cross",
                choice("f2", "inbred", "fullsib"),
                "Make F2s, inbred lines or full sibs of outbred parents.",
            ),
            ("--families", POSITIVE, "Crosses, each with parents of its own."),
        )
    )
)

_causes = combine(
    file_option("Causes", "--qtn", "QTNs of every trait: SNP, with H2 or BETA, and any MODE."),
    _setting("Causes", "--n-qtn", POSITIVE, "Random QTNs a trait, which share one --h2."),
    option(
        "Causes",
        "--h2",
        type=options.Names(),
        callback=options.each_as(Number(0, min_open=True)),
        metavar="X,Y",
        help="Heritability of each random QTN, or of all --n-qtn together.",
    ),
    _setting("Causes", "--effects", choice("equal", "normal"), "How --n-qtn QTNs share their heritability."),
    option(
        "Causes",
        "--qtn-mode",
        type=options.Names(),
        callback=options.each_as(choice(*QTN_MODES)),
        help="How A1 acts at the random QTNs, in turn: additive, dominant, recessive or overdominant.",
    ),
    _setting("Causes", "--qtn-maf", Number(0, 0.5), "Least minor allele frequency of a random QTN."),
    _setting("Causes", "--qtn-max-maf", Number(0, 0.5), "Greatest minor allele frequency of a random QTN."),
    option("Causes", "--same-qtns", is_flag=True, help="Draw the random QTNs once for all traits."),
    file_option("Causes", "--pairs", "Epistatic pairs: SNP1 and SNP2, with H2, VARIANCE or BETA."),
    _setting("Causes", "--polygenic", Number(0), "Share of the variance from polygenes."),
    _setting("Causes", "--polygenic-variance", Number(0, 1e100), "Or their variance, in trait units."),
)

_traits = combine(
    _setting("Traits", "--replicates", click.IntRange(1, 100_000), "Traits to draw."),
    _setting("Traits", "--mean", Number(-1e50, 1e50), "Mean."),
    _setting("Traits", "--residual-variance", Number(0, 1e100, min_open=True), "Variance of the noise."),
    _setting("Traits", "--noise", choice("normal", "skewed", "heavy"), "Normal, log-normal or t with 4 df."),
    _setting(
        "Traits", "--prevalence", _INSIDE, "Make 0/1 traits: this share of the samples, the highest, is 1."
    ),
)

_trial = combine(
    _setting("Trials", "--environments", click.IntRange(2, 1000), "Draw a table of plots in N environments."),
    _setting("Trials", "--plots", click.IntRange(1, 100), "Plots of each line in an environment."),
    option(
        "Trials",
        "--qtn-pattern",
        type=options.Names(),
        callback=options.each_as(choice(*QTN_PATTERNS)),
        help="How the QTNs act across environments, in turn: stable, crossing or specific.",
    ),
    _setting("Trials", "--genetic-correlation", FRACTION, "Of the polygenes between environments."),
    _setting(
        "Trials", "--noise-ratio", Number(1, 1e6), "The last environment's noise variance over the first's."
    ),
    _setting("Trials", "--absent", _BELOW_ONE, "Chance that a line has no value in an environment."),
)


def _check_usage(given: set[str], plan: Architecture) -> None:
    def refuse_if(wrong: object, message: str) -> None:
        if wrong:
            raise click.UsageError(message)

    making = sorted(given & set(Population.__annotations__) - {"seed", "ploidy"})
    if given & set(GENOTYPE_FORMATS):
        for name in making:
            raise click.UsageError(f"--{name.replace('_', '-')} makes new genotypes, but a file was given.")
    else:
        refuse_if(
            not {"samples", "snps"} <= given,
            "Give the genotypes with --bfile, --vcf or the like, or make them with --samples and --snps.",
        )
    refuse_if(
        given & {"fst", "admixture"} and "populations" not in given, "Give the number of --populations."
    )
    for name in sorted(given & set(TrialPlan.__annotations__)):
        refuse_if("environments" not in given, f"--{name.replace('_', '-')} needs --environments.")
    refuse_if("qtn_pattern" in given and not (plan.h2 or plan.qtn), "--qtn-pattern needs --h2 or --qtn.")
    refuse_if(
        "genetic_correlation" in given and not (plan.polygenic or plan.polygenic_variance),
        "--genetic-correlation describes polygenes, which need --polygenic.",
    )
    refuse_if(plan.n_qtn and not plan.h2, "--n-qtn needs --h2, the heritability of the QTNs together.")
    refuse_if(
        len(plan.h2) not in (0, 1, plan.random_qtns),
        f"--h2 lists {len(plan.h2)} values for {plan.n_qtn} QTNs. Give one for each, or one for all.",
    )
    refuse_if(
        given & {"qtn_maf", "qtn_max_maf", "same_qtns", "effects", "qtn_mode"} and not plan.h2,
        "--effects, --qtn-mode, --qtn-maf, --qtn-max-maf and --same-qtns describe random QTNs, "
        "which need --h2.",
    )
    refuse_if(
        "effects" in given and len(plan.h2) > 1, "--effects divides one --h2 among --n-qtn QTNs, not a list."
    )
    refuse_if(
        plan.polygenic and plan.polygenic_variance, "Give --polygenic or --polygenic-variance, not both."
    )


@command(
    "gwastool simulate --bfile panel --h2 0.15,0.1,0.05 --polygenic 0.2 --replicates 100 --out sim\n"
    "gwastool simulate --samples 500 --snps 50000 --populations 3 --n-qtn 10 --h2 0.5 --out sim"
)
@options.genotypes
@_population
@_causes
@_traits
@_trial
@options.filters(maf=None)
@options.out
@options.quiet
@options.threads
@options.seed
def simulate(**values: Any) -> None:
    """Simulate traits with known causes, and genotypes.

    Writes the traits to PREFIX.pheno.tsv and their QTNs to PREFIX.truth.tsv, which `evaluate` reads.
    With --samples and --snps it first makes PREFIX.bed, .bim and .fam, or a .pgen for dosages and polyploids.
    """
    _check_usage(given_options(), Architecture.from_options(values))
    request = request_of(SimulateRequest)
    from gwastool.run.commands.simulate import run_simulate

    run_simulate(request)
