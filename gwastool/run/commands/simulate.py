"""Runs `simulate`: makes or reads the genotypes, draws the traits, and writes them with their truth."""

from pathlib import Path

import numpy as np
import polars as pl

from gwastool import schema
from gwastool.core import parallel
from gwastool.core.genotypes.dosage_code import Coded
from gwastool.core.genotypes.interface import Panel
from gwastool.core.genotypes.stores import store_of
from gwastool.errors import InputError
from gwastool.io.causes import PAIR_COLUMNS, QTN_COLUMNS, read_causes
from gwastool.io.genotypes.dataset import Genotypes
from gwastool.io.genotypes.filesets import genotype_files
from gwastool.io.genotypes.formats import read_genotypes
from gwastool.io.genotypes.plink import write_plink
from gwastool.io.genotypes.spool import Part, snp_blocks, spool
from gwastool.io.genotypes.writing import fileset_suffixes, write_genotypes
from gwastool.io.positions import shown
from gwastool.io.selection import filter_files
from gwastool.methods import simulate_genotypes
from gwastool.methods.simulate_traits import (
    Effects,
    Simulation,
    explained_share,
    simulate_causes,
    simulate_traits,
)
from gwastool.methods.simulate_trials import Trial, simulate_trial
from gwastool.run.commands.draws import draws_with_staged
from gwastool.run.commands.panels import analysed_panel, sample_table
from gwastool.run.session import Session, log, session, timed
from gwastool.settings.requests import SimulateRequest
from gwastool.settings.simulation import QTN_MODES, QTN_PATTERNS, Architecture, Population, TrialPlan
from gwastool.wording import count_of

_MOST_VALUES = 200_000_000
_MOST_TRUTH_ROWS = 50_000_000


def _check_size(samples: int, plan: Architecture, trial: TrialPlan) -> None:
    for count, what, most in (
        (samples * trial.plots_of_a_line, "plots" if trial.environments else "samples", _MOST_VALUES),
        (plan.random_qtns * (trial.environments or 1), "QTNs", _MOST_TRUTH_ROWS),
    ):
        if count * plan.replicates > most:
            raise InputError(
                f"{plan.replicates:,} traits times {count:,} {what} is over the limit of {most:,}. "
                "Split --replicates over several runs, each with its own --seed."
            )


def _make_genotypes(run: Session, population: Population) -> Genotypes:
    """The true ones, whatever dosages are written."""
    variants, samples = (
        simulate_genotypes.draw_variants(population),
        simulate_genotypes.name_samples(population),
    )
    ancestry, n, origin = simulate_genotypes.draw_ancestry(population), len(samples), Path(run.outputs.prefix)
    blocks = simulate_genotypes.genotype_blocks(population, variants["BP"].to_numpy(), ancestry)
    if population.diploid_calls:
        write_plink(run.outputs.stage, blocks, variants, samples)
        packed = np.memmap(run.outputs.stage("bed"), np.uint8, "r", offset=3).reshape(len(variants), -1)
        store = store_of(Coded(packed, 2, n))
    else:
        store, rows = (
            spool(origin, (Part(block, ploidy=population.ploidy) for block in blocks))[0],
            np.arange(len(variants)),
        )
        written = parallel.streamed(
            lambda block: simulate_genotypes.as_imputed(
                store.coded(rows[block], np.arange(n)), population, block.start
            ),
            snp_blocks(len(rows), n),
        )
        write_genotypes(run.outputs.stage, written, variants, samples, population.ploidy, diploid_calls=False)
    if _has_admixture(population):
        run.write_table(schema.ADMIXTURE, sample_table(samples, "Q", ancestry.T))
    log.info("Made %s and %s", count_of(n, "sample"), count_of(len(variants), "SNP"))
    return Genotypes(store, variants, samples, origin)


def _has_admixture(population: Population) -> bool:
    return population.populations > 1 and not population.cross


def _truth_table(
    simulation: Simulation, traits: pl.Series, variants: pl.DataFrame, panel: Panel, binary: bool
) -> pl.DataFrame:
    """A row for each QTN of each trait. A trait with no QTN has one row of NA."""
    snps = np.concatenate([qtns.snps[:, 0] for qtns in simulation.qtns])
    qtns = variants[panel.rows[snps]].select(
        traits.gather(np.repeat(np.arange(len(traits)), [len(qtns.snps) for qtns in simulation.qtns])),
        "CHR",
        "BP",
        "SNP",
        pl.Series("BETA", np.concatenate([qtns.beta for qtns in simulation.qtns])),
        pl.Series("H2", np.concatenate([qtns.h2 for qtns in simulation.qtns])),
        "A1",
        "A2",
        pl.Series("A1_FREQ", panel.frequency(snps)),
        pl.Series("DOMINANCE", np.concatenate([qtns.dominance for qtns in simulation.qtns])),
        pl.Series("MODE", QTN_MODES).gather(np.concatenate([qtns.modes for qtns in simulation.qtns])),
    )
    rows = traits.to_frame().join(qtns, on="TRAIT", how="left", maintain_order="left_right")
    return rows.with_columns(SCALE=pl.lit("liability" if binary else "trait"))


def _environment_names(count: int) -> pl.DataFrame:
    return pl.DataFrame({"ENV": [f"E{number:0{len(str(count))}}" for number in range(1, count + 1)]})


def _plot_table(samples: pl.DataFrame, trial: TrialPlan) -> pl.DataFrame:
    places = _environment_names(trial.environments or 1)
    if trial.plots > 1:
        places = places.join(
            pl.DataFrame({"REP": range(1, trial.plots + 1)}), how="cross", maintain_order="left_right"
        )
    return places.join(samples.select("FID", "IID"), how="cross", maintain_order="left_right").select(
        "FID", "IID", *places.columns
    )


def _gxe_table(truth: pl.DataFrame, trial: Trial) -> pl.DataFrame:
    qtns = truth.drop_nulls("SNP").select(
        "TRAIT", "SNP", pl.Series("PATTERN", QTN_PATTERNS).gather(trial.patterns)
    )
    rows = qtns.join(_environment_names(trial.effects.shape[1]), how="cross", maintain_order="left_right")
    return rows.with_columns(BETA=trial.effects.ravel())


def _pair_table(pairs: Effects, variants: pl.DataFrame, panel: Panel) -> pl.DataFrame:
    first, second = (variants["SNP"].gather(panel.rows[snps]) for snps in pairs.snps.T)
    return pl.DataFrame({"SNP1": first, "SNP2": second, "BETA": pairs.beta, "H2": pairs.h2})


def _log_variances(simulation: Simulation, plan: Architecture) -> None:
    total, qtns = simulation.total_variance, simulation.qtns[0]
    shares = {
        count_of(len(qtns.h2), "QTN"): qtns.h2.sum(),
        count_of(len(simulation.pairs.h2), "epistatic pair"): simulation.pairs.h2.sum(),
        "polygenes": simulation.polygenic_variance / total,
        "noise": plan.residual_variance / total,
    }
    log.info(
        "Drew %s with a %s of %.4g: %s",
        count_of(plan.replicates, "trait"),
        "variance" if plan.prevalence is None else "liability variance",
        total,
        ", ".join(f"{part} {share:.1%}" for part, share in shares.items() if share),
    )


def run_simulate(request: SimulateRequest) -> None:
    source, filters = request.genotypes, request.filters
    plan = request.architecture
    population = request.population
    suffixes = ["pheno.tsv", "truth.tsv", *(["epistasis.tsv"] if plan.pairs else [])]
    suffixes += [schema.GXE.suffix] * bool(request.trial.environments)
    if population:
        suffixes += [
            *fileset_suffixes(population.diploid_calls),
            *["admixture.tsv"] * _has_admixture(population),
        ]
        _check_size(population.samples, plan, request.trial)
    explained_share(plan)  # refused now, rather than after the genotypes are made
    lists = [Path(name) for name in (plan.qtn, plan.pairs) if name]
    inputs = [*genotype_files(source), *filter_files(filters), *lists]
    with session(request, "simulate", suffixes, inputs) as run:
        with timed("the genotypes"):
            genotypes = _make_genotypes(run, population) if population else read_genotypes(source)
            panel, variants = (
                analysed_panel(genotypes, filters, request.tables),
                genotypes.variants,
            )
        _check_size(panel.n, plan, request.trial)
        qtns = read_causes(plan.qtn, QTN_COLUMNS, variants, panel)
        pairs = read_causes(plan.pairs, PAIR_COLUMNS, variants, panel)
        with timed("the traits"):
            causes = simulate_causes(panel, qtns, pairs, plan)
            trial = simulate_trial(panel, causes, plan, request.trial) if request.trial.environments else None
            simulation = trial.simulation if trial else simulate_traits(panel, causes, plan)
        _log_variances(simulation, plan)

        binary, samples = plan.prevalence is not None, genotypes.samples[panel.samples]
        rows = _plot_table(samples, request.trial) if trial else samples.select("FID", "IID")
        traits = sample_table(rows, "T", simulation.values)[:, 2:].fill_nan(None)
        run.write_table(schema.PHENO, rows.hstack(traits.cast(pl.Int8) if binary else traits))
        truth = _truth_table(simulation, pl.Series("TRAIT", traits.columns), variants, panel, binary)
        run.write_table(schema.TRUTH, shown(truth, genotypes.unit))
        if trial:
            run.write_table(schema.GXE, _gxe_table(truth, trial))
        if plan.pairs:
            run.write_table(schema.EPISTASIS, _pair_table(simulation.pairs, variants, panel))
        run.facts.update(
            total_variance=simulation.total_variance, samples=panel.n, snps=panel.m, unit=genotypes.unit
        )
        run.facts["draws"] = draws_with_staged(run.outputs, plan)
