"""Cross-validates traits, and lays out the accuracy and the predictions as table rows."""

import threading
import weakref
from collections.abc import Callable, Sequence
from dataclasses import replace

import polars as pl

from gwastool import schema
from gwastool.analysis import memory
from gwastool.analysis.task import Rows
from gwastool.core import parallel
from gwastool.methods.crossval import Fold, cross_validate, make_folds
from gwastool.methods.design import FOLDS, Design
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
        self._folds: weakref.WeakKeyDictionary[Design, list[Fold]] = weakref.WeakKeyDictionary()
        self.needs_matrix = "svr" in settings.method
        self._lock = threading.Lock()

    def prepare(self, design: Design, traits: Sequence[Trait]) -> Callable[[Trait], Rows]:
        with parallel.holding(self._lock):
            if design not in self._folds:
                self._folds[design] = make_folds(design)
        return self._rows

    def _rows(self, trait: Trait) -> Rows:
        design, summaries, predictions = trait.design, [], []
        for method in self._methods:
            found = cross_validate(method, self._folds[design], trait, self._settings)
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
        forest, folds_at_once = self._settings.tslrf, min(parallel.threads(), FOLDS)
        dense = replace(forest, select="none")
        methods = {"mblasso": self._settings.mblasso, "tslrf": forest, "tsrf": dense, "rf": dense}
        threads = -(-parallel.threads() // FOLDS)
        a_fold = {
            name: memory.method_bytes(method, samples, snps, threads) for name, method in methods.items()
        }
        a_fold["ann"] = 12 * samples * snps
        largest = max(a_fold.get(method, 0) for method in self._methods)
        return FOLDS * memory.design_bytes(samples, snps, False) // 3 + folds_at_once * largest
