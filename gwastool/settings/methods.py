"""How traits are analysed. A method's settings also say what it gives."""

from typing import ClassVar, Literal

from gwastool.settings.base import Settings, file, within

SEED = 1
_MOST_SCREENED = 5000
Test = Literal["auto", "scores", "raw"]
GeneAction = Literal["auto", "additive", "genotypic"]


class Model(Settings):
    """What every method's model has beside the user's covariates."""

    pcs: int = within(0, default=0)
    ancestries: int | Literal["auto"] | None = within(1, default=None)
    seed: int = within(0, default=SEED)


class Calling(Settings):
    rule: Literal["calibrated", "published"] = "calibrated"
    alpha: float = within(1e-4, 0.5, default=0.05)
    fdr: float | None = within(1e-4, 0.9, default=None)
    test: Test = "auto"


class Method(Settings):
    name: ClassVar[str]


class TwoStage(Method):
    """A method that picks candidates from the genome, and whose paper lists some of them."""

    screen_size: int | None = within(1, _MOST_SCREENED, default=None)

    @property
    def published_rule(self) -> str:
        raise NotImplementedError


class Mblasso(TwoStage):
    name = "mblasso"
    screen: Literal["both", "pearson", "mi", "none"] = "both"
    lod: float = within(0, default=3.0)

    @property
    def published_rule(self) -> str:
        return f"LOD >= {self.lod:g}"


class Tslrf(TwoStage):
    name = "tslrf"
    select: Literal["lars", "stepwise", "none"] = "lars"
    trees: int = within(2, 100_000, default=500)
    mtry: int | Literal["tune"] | None = within(1, default=None)
    top: int = within(1, default=20)

    @property
    def published_rule(self) -> str:
        return f"top {self.top}"


class Lmm(Method):
    """The single-marker scan. The other methods' --scan is this one, with its defaults."""

    name = "lmm"
    exact: bool = False
    loco: bool = False


METHODS: dict[str, type[Method]] = {method.name: method for method in (Mblasso, Tslrf, Lmm)}


class Association(Settings):
    method: Method
    calling: Calling
    model: GeneAction = "auto"
    scan: bool = False
    genes: str | None = file()
    gene_window: int = within(0, 10**10, default=20_000)

    @property
    def two_stage(self) -> TwoStage | None:
        return self.method if isinstance(self.method, TwoStage) else None

    @property
    def genotypic_scan(self) -> bool:
        return isinstance(self.method, Lmm) and self.model == "genotypic"

    @property
    def scanning(self) -> Lmm | None:
        return self.method if isinstance(self.method, Lmm) else Lmm() if self.scan else None


PREDICTORS = ("bayes", "lmm", "mblasso", "tslrf", "tsrf", "rf", "svr", "ann")
ADDITIVE_PREDICTORS = PREDICTORS[:3]  # whose predictions are sums of the SNPs' effects


class Prediction(Settings):
    method: tuple[str, ...] = PREDICTORS[:1]
    mblasso: Mblasso
    tslrf: Tslrf
