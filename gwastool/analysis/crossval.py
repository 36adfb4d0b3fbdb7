"""Cross-validates traits, and lays out the accuracy and the predictions as table rows."""

from collections.abc import Callable, Sequence
from functools import partial

import polars as pl

from gwastool import schema
from gwastool.analysis import memory
from gwastool.analysis.task import Latest, Rows
from gwastool.core import parallel
from gwastool.methods.design import FOLDS, Design
from gwastool.methods.prediction.crossval import cross_validate, make_folds
from gwastool.methods.prediction.target import Fold
from gwastool.methods.trait import Trait
from gwastool.settings.methods import GeneAction, Prediction, Test


class CrossvalTask:
    batch_size = 1
    joint = False
    test: Test = "raw"
    gene_action: GeneAction = "additive"

    def __init__(self, settings: Prediction, samples: pl.DataFrame) -> None:
        self.tables = [schema.CROSSVAL, schema.PREDICTIONS]
        self._settings, self._methods, self._samples = settings, settings.method, samples.select("FID", "IID")
        self._folds, self.needs_matrix = Latest(make_folds), "svr" in settings.method

    def prepare(self, design: Design, traits: Sequence[Trait]) -> Callable[[Trait], Rows]:
        return partial(self._rows, self._folds.of(design))

    def _rows(self, folds: list[Fold], trait: Trait) -> Rows:
        design, summaries, predictions = trait.design, [], []
        for method in self._methods:
            found = cross_validate(method, folds, trait, self._settings)
            summaries.append([method, found.mae, found.mape, found.r, design.panel.n, "ok"])
            predictions.append(
                self._samples[design.panel.samples].with_columns(
                    METHOD=pl.lit(method),
                    FOLD=design.folds + 1,
                    OBSERVED=trait.values,
                    PREDICTED=found.predictions,
                )
            )
        return {schema.CROSSVAL.name: [self._summary(summaries)], schema.PREDICTIONS.name: predictions}

    def _summary(self, rows: Sequence[Sequence[object]]) -> pl.DataFrame:
        return pl.DataFrame(rows, schema.CROSSVAL.names[1:], orient="row")

    def failure(self, cause: str, samples: int) -> Rows:
        rows = [[method, None, None, None, samples, cause] for method in self._methods]
        return {schema.CROSSVAL.name: [self._summary(rows)]}

    def bytes_a_trait(self, samples: int, snps: int) -> int:
        a_fold = memory.predictor_bytes(self._settings, samples, snps, -(-parallel.threads() // FOLDS))
        return (
            FOLDS * memory.design_bytes(samples, snps, False) // 3 + min(parallel.threads(), FOLDS) * a_fold
        )
