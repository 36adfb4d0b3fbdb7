"""Cross-validates traits, and lays out the accuracy and the predictions as table rows."""

import threading
import weakref
from collections.abc import Callable, Sequence

import polars as pl

from gwastool.analysis import memory
from gwastool.analysis.task import Rows
from gwastool.core import parallel
from gwastool.methods.crossval import Fold, cross_validate, make_folds
from gwastool.methods.design import FOLDS, Design
from gwastool.methods.trait import Trait
from gwastool.settings.inputs import Analysis

TABLES = {
    "crossval.tsv": ["TRAIT", "METHOD", "MAE", "MAPE", "R", "N", "STATUS"],
    "predictions.tsv": ["TRAIT", "METHOD", "FID", "IID", "FOLD", "OBSERVED", "PREDICTED"],
}


class CrossvalTask:
    tables = TABLES
    batch_size = 1

    def __init__(self, methods: Sequence[str], samples: pl.DataFrame, settings: Analysis) -> None:
        self._settings = settings
        self._methods, self._samples = methods, samples.select("FID", "IID")
        self._folds: weakref.WeakKeyDictionary[Design, list[Fold]] = weakref.WeakKeyDictionary()
        self._lock = threading.Lock()

    def prepare(self, design: Design, traits: Sequence[Trait]) -> Callable[[Trait], Rows]:
        with parallel.holding(self._lock):
            if design not in self._folds:
                self._folds[design] = make_folds(design)
        return self._rows

    def _rows(self, trait: Trait) -> Rows:
        design, summaries, predictions = trait.design, [], []
        for method in self._methods:
            found = cross_validate(method, self._folds[design], trait.values)
            summaries.append([method, found.mae, found.mape, found.r, design.panel.n, "ok"])
            predictions.append(
                self._samples[design.panel.samples].with_columns(
                    METHOD=pl.lit(method),
                    FOLD=design.folds + 1,
                    OBSERVED=trait.values,
                    PREDICTED=found.predictions,
                )
            )
        return {"crossval.tsv": [self._summary(summaries)], "predictions.tsv": predictions}

    def _summary(self, rows: Sequence[Sequence[object]]) -> pl.DataFrame:
        return pl.DataFrame(rows, TABLES["crossval.tsv"][1:], orient="row")

    def failure(self, cause: str, samples: int) -> Rows:
        rows = [[method, None, None, None, samples, cause] for method in self._methods]
        return {"crossval.tsv": [self._summary(rows)]}

    def bytes_a_trait(self, samples: int, snps: int) -> int:
        settings, folds_at_once = self._settings, min(parallel.threads(), FOLDS)
        a_fold = {
            "mblasso": memory.mblasso_bytes(settings, samples, snps, -(-parallel.threads() // FOLDS)),
            "tslrf": memory.forest_bytes(settings, samples, snps, "lars"),
            "tsrf": memory.forest_bytes(settings, samples, snps, "stepwise"),
            "rf": memory.forest_bytes(settings, samples, snps, "none"),
            "ann": 12 * samples * snps,
        }
        largest = max(a_fold.get(method, 0) for method in self._methods)
        return FOLDS * (80 * snps + 8 * samples**2) + folds_at_once * largest
