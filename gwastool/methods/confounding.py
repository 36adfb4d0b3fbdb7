"""Which hidden groups of samples a trait's tests must allow for."""

import numpy as np

from gwastool.core import ranking
from gwastool.core.arrays import Ints
from gwastool.core.mixed.model import Model
from gwastool.core.significance import p_value
from gwastool.methods.design import Design
from gwastool.methods.groups import BY_GENOTYPES, BY_MISSING_CALLS, HETEROZYGOSITY
from gwastool.wording import count_of

_FIRST_P, _LATER_P = 0.01, 0.01  # the first over all the groups, and each later one by itself
_SIZES_SHOWN = 12


def differing_groups(design: Design, fit: Model) -> Ints:
    """By forward selection. The fit should hold the trait's QTNs, or a group would stand for one of them."""
    embedded, chosen = design.relatedness.groups_in(fit.covariance, slice(None)), list[int]()
    shares_in = fit.contest(embedded)
    while len(chosen) < min(len(embedded), fit.freedom // 4):
        shares = shares_in(fit)
        best = ranking.best(shares)
        if p_value(shares[best], fit.freedom) >= (_LATER_P if chosen else _FIRST_P / len(embedded)):
            break
        chosen.append(best)
        fit = fit.adding(embedded[best])
    return np.array(chosen, np.int64)


def allowing_for[AnyModel: Model](design: Design, null: AnyModel, groups: Ints) -> AnyModel:
    if not len(groups):
        return null
    return null.refitted(np.vstack([null.fixed, design.relatedness.groups_in(null.covariance, groups)]))


def describe(design: Design, chosen: Ints) -> str:
    groups, parts = design.relatedness.groups, []
    for kind, shared in ((BY_GENOTYPES, "similar genotypes"), (BY_MISSING_CALLS, "the same missing calls")):
        if sizes := groups.members[chosen[groups.kinds[chosen] == kind]].sum(axis=1).astype(int).tolist():
            listed = ", ".join(map(str, sizes[:_SIZES_SHOWN])) + ", ..." * (len(sizes) > _SIZES_SHOWN)
            parts.append(f"{count_of(len(sizes), 'group')} with {shared} ({listed} samples)")
    parts += ["each sample's heterozygosity"] * (HETEROZYGOSITY in groups.kinds[chosen])
    return f"allowed for what the kinship misses: {' and '.join(parts)}"
