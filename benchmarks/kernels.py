"""Single kernels on one core, beside what the machine allows; and the forest beside ranger."""

import time

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.common import markdown, run
from gwastool.core import parallel
from gwastool.core.covariance.choice import covariance_of
from gwastool.core.forest.forest import grow_forest
from gwastool.core.genotypes.dosage_code import Coded
from gwastool.core.genotypes.stores import store_of
from gwastool.core.mixed.fit import Fit
from gwastool.core.mixed.scan import Scanner

_RANGER = """d <- read.table("forest.txt"); for (threads in 1:2) cat(min(replicate(3, system.time(
    ranger::ranger(V1 ~ ., d, num.trees = 500, mtry = 66, min.node.size = 5, importance = "permutation",
    num.threads = threads))[3])), "")"""


def fastest(work):
    def once():
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return min(once() for _ in range(4))


def kernel_table(work):
    threadpool_limits(1)
    parallel.set_threads(1)
    packed = np.memmap(work / "million.bed", np.uint8, "r", 3).reshape(-1, 250)
    panel, random = (
        store_of(Coded(packed, 2, 1000)).panel(np.arange(len(packed)), np.arange(1000)),
        np.random.default_rng(0),
    )
    part, vectors = panel.take(np.flatnonzero(panel.sum_squares)[:50_000]), random.normal(size=(32, 1000))
    spectrum, square = covariance_of(part), random.random((2000, 2000), np.float32)
    null = Fit.by_reml(spectrum, spectrum.embed(np.ones((1, 1000))), vectors[0])
    scanner = Scanner(part, spectrum, np.ones((1, 1000)))
    reading = fastest(lambda: packed.max())
    flop = fastest(lambda: square @ square) / (2 * 2000**3)
    by_reading, by_blas = "reading the bytes", f"float32 products at {1e-9 / flop:.0f} GFLOP/s"
    rows = []
    for name, task, limit, floor in (
        (
            "genotype counts, 1M SNPs",
            lambda: panel.store.panel(panel.rows, panel.samples),
            by_reading,
            reading,
        ),
        (
            "mutual information, 1M SNPs",
            lambda: panel.mutual_information(np.arange(1000) % 8),
            by_reading,
            reading,
        ),
        (
            "products with 1 vector, 1M SNPs",
            lambda: panel.squared_products(vectors[:1]),
            by_reading,
            reading,
        ),
        ("products with 32 vectors, 1M SNPs", lambda: panel.squared_products(vectors), by_blas, flop * 64e9),
        ("kinship, 50,000 SNPs", part.relationship_sum, by_blas, flop * 5e10),
        ("EMMAX scan, 50,000 SNPs", lambda: scanner.scan([null], exact=False), by_blas, flop * 1e11),
        ("exact scan, 50,000 SNPs", lambda: scanner.scan([null], exact=True), by_blas, flop * 1e11),
    ):
        seconds = fastest(task)
        rows.append([name, f"{1000 * seconds:.0f}", limit, f"{1000 * floor:.0f}", f"{seconds / floor:.1f}"])
    return markdown(["kernel, 1,000 samples", "ms", "limit", "ms", "times the limit"], rows)


def forest_table(work):
    random = np.random.default_rng(0)
    values = random.normal(size=(199, 198))
    trait = values[:, :6] @ [0.4, 0.3, 0.3, 0.5, 0.3, 0.3] + random.normal(size=199)
    np.savetxt(work / "forest.txt", np.column_stack([trait, values]))
    rows = []
    for threads, theirs in enumerate(map(float, run("Rscript", "-e", _RANGER, cwd=work).split()), start=1):
        parallel.set_threads(threads)
        ours = fastest(lambda: grow_forest(values, trait, 500, 66, seed=1))
        rows.append([threads, f"{ours:.3f}", f"{theirs:.3f}", f"{theirs / ours:.1f}"])
    return markdown(["threads", "gwastool s", "ranger s", "ratio"], rows)
