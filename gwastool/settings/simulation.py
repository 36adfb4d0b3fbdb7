"""What the user asked of `simulate` and `evaluate`."""

from collections.abc import Iterator
from typing import Literal

from gwastool.settings.base import Settings, within
from gwastool.settings.methods import SEED

QTN_MODES = ("additive", "dominant", "recessive", "overdominant")
QTN_PATTERNS = ("stable", "crossing", "specific")


class Population(Settings):
    """The genotypes to make."""

    samples: int
    snps: int
    chromosomes: int = 5
    spacing: int = 1000
    ld_decay: int = 10_000
    populations: int = 1
    fst: float = 0.1
    admixture: float = 0.2
    inbreeding: float = 0.0
    missing_rate: float = 0.0
    ploidy: int = 2
    dosage_r2: float = 1.0
    cross: Literal["f2", "inbred", "fullsib"] | None = None
    families: int = 1
    seed: int = SEED

    @property
    def diploid_calls(self) -> bool:
        return self.ploidy == 2 and self.dosage_r2 == 1

    def conflicts(self) -> Iterator[str]:
        if self.ploidy % 2:
            yield "New genotypes need an even --ploidy."
        if self.ploidy > 2 and (self.cross or self.inbreeding):
            yield "--cross and --inbreeding are for diploids. Leave out --ploidy."
        if self.cross and self.inbreeding:
            yield "--cross sets how inbred the samples are. Leave out --inbreeding."
        if self.families > (self.samples if self.cross else 1):
            yield "--families needs --cross, and a sample for each."


class Architecture(Settings):
    """The traits to draw."""

    qtn: str | None = None
    pairs: str | None = None
    n_qtn: int | None = None
    h2: tuple[float, ...] = ()
    effects: Literal["equal", "normal"] = "equal"
    qtn_mode: tuple[str, ...] = ()  # of QTN_MODES, which the random QTNs take in turn
    qtn_maf: float = 0.05
    qtn_max_maf: float = 0.5
    same_qtns: bool = False
    polygenic: float = 0.0
    polygenic_variance: float = 0.0
    mean: float = within(-1e50, default=10.0)
    residual_variance: float = 10.0
    noise: Literal["normal", "skewed", "heavy"] = "normal"
    prevalence: float | None = None
    replicates: int = 1
    seed: int = SEED

    @property
    def random_qtns(self) -> int:
        return self.n_qtn or len(self.h2)


class TrialPlan(Settings):
    """The environments in which to draw the traits."""

    environments: int | None = None
    plots: int = 1
    qtn_pattern: tuple[str, ...] = ()  # of QTN_PATTERNS, which the QTNs take in turn
    genetic_correlation: float = 1.0
    noise_ratio: float = 1.0
    absent: float = 0.0

    @property
    def plots_of_a_line(self) -> int:
        return (self.environments or 1) * self.plots


class Scoring(Settings):
    """Which SNPs of a run are its calls, and when a call finds a QTN."""

    rule: Literal["calibrated", "published", "both"] | None = None
    lod: float | None = None
    top: int | None = None
    p_threshold: float | None = None
    tested: int | None = None
    window: int = 1000
    locus_window: int = 20_000
    locus_r2: float = 0.5

    def conflicts(self) -> Iterator[str]:
        if self.rule == "calibrated" and (self.lod is not None or self.top is not None):
            yield "--lod and --top belong to --rule published."
