"""Predicts traits for every line, and lays out the predictions and the SNPs' effects as table rows."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import polars as pl

from gwastool import schema
from gwastool.analysis import memory
from gwastool.analysis.task import Latest, Rows
from gwastool.core import parallel
from gwastool.core.arrays import Ints
from gwastool.io.genotypes.dataset import UNNAMED, Genotypes
from gwastool.io.sample_ids import SampleIndex
from gwastool.methods.design import Design
from gwastool.methods.prediction.lines import predict
from gwastool.methods.prediction.target import Target
from gwastool.methods.trait import Trait
from gwastool.settings.methods import GeneAction, Prediction, Test


def _same_lines(own: Genotypes, other: Genotypes) -> Ints:
    """For each of the `other` samples, its row among our own, or -1."""
    if other is own:
        return np.arange(len(own.samples))
    names = other.samples["IID"]
    rows = SampleIndex(own.samples).match(names.to_list(), other.samples["FID"].to_list())
    return np.where(names.str.starts_with(UNNAMED), -1, rows.clip(-1))


class PredictTask:
    batch_size = 1
    joint = False
    test: Test = "raw"
    gene_action: GeneAction = "additive"

    def __init__(self, settings: Prediction, own: Genotypes, predicted: Genotypes, lines: Ints) -> None:
        """The `lines` of `predicted` have the SNPs of `own`, which the model is fitted on."""
        self._settings, self._method = settings, settings.method[0]
        self.tables, self.needs_matrix = schema.prediction_tables(self._method), self._method == "svr"
        self._names, self._count = predicted.samples[lines].select("FID", "IID"), len(own.samples)
        self._same = _same_lines(own, predicted)[lines]
        self._target = Latest(lambda design: Target(design, predicted.store, lines))

    def prepare(self, design: Design, traits: Sequence[Trait]) -> Callable[[Trait], Rows]:
        return partial(self._rows, self._target.of(design))

    def _rows(self, target: Target, trait: Trait) -> Rows:
        panel, tables = trait.design.panel, {table.name: list[pl.DataFrame]() for table in self.tables}
        for place, found in predict(target, trait, self._settings):
            observed = np.full(self._count + 1, np.nan)
            observed[panel.samples] = found.observed
            count = int(np.isfinite(found.observed).sum())
            frames = {
                schema.PREDICTED.name: self._names.with_columns(
                    OBSERVED=observed[self._same],
                    PREDICTED=found.values,
                    RELIABILITY=found.reliabilities.round(3),
                ),
                schema.MODELS.name: self._model("ok", count, panel.m, found.intercept),
            }
            if found.effects is not None:
                held = np.union1d(np.flatnonzero(found.effects), [0])  # one row keeps the trait's column
                frames[schema.WEIGHTS.name] = pl.DataFrame(
                    {"ROW": panel.rows[held], "BETA": found.effects[held]}
                )
            if found.offsets.own.any():
                frames[schema.OFFSETS.name] = self._names.with_columns(OFFSET=found.offsets.own)
            for name, frame in frames.items():
                tables[name].append(frame if place is None else frame.with_columns(AT=pl.lit(place)))
        return dict(tables)

    def _model(self, status: str, samples: int, snps: int | None, intercept: float | None) -> pl.DataFrame:
        return pl.DataFrame(
            [[status, self._method, samples, snps, intercept]], schema.MODELS.names[1:], orient="row"
        )

    def failure(self, cause: str, samples: int) -> Rows:
        return {schema.MODELS.name: [self._model(cause, samples, None, None)]}

    def bytes_a_trait(self, samples: int, snps: int) -> int:
        everyone = samples + len(self._names)
        kernel = 24 * samples * everyone * self.needs_matrix
        return kernel + memory.predictor_bytes(self._settings, everyone, snps, parallel.threads())
