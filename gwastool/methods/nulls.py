"""A trait's models without SNPs, in coordinates that they share."""

from typing import NamedTuple

import numpy as np

from gwastool.core.arrays import Floats, Ints
from gwastool.core.covariance.interface import NOWHERE, Covariance
from gwastool.core.joint.fit import JointFit
from gwastool.core.mixed.fit import Fit
from gwastool.core.mixed.model import Model
from gwastool.methods.columns import heterozygosity_of
from gwastool.methods.confounding import allowing_for
from gwastool.methods.trait import Trait


class Nulls(NamedTuple):
    """P values come from the tested ones, and effects from the raw ones. Two that are alike are one."""

    tested: Fit
    raw: Fit
    joint_tested: JointFit | None
    joint_raw: JointFit | None

    @property
    def model(self) -> Model:
        """What loci are found in."""
        return self.joint_tested or self.tested


def own_nulls(trait: Trait, groups: Ints) -> Nulls:
    """Unless the covariance is exact, each has coordinates of its own, and suits no large group."""
    design, joint = trait.design, trait.joint
    tested = allowing_for(design, trait.tested_null, groups)
    raw = allowing_for(design, trait.raw_null, groups) if trait.tests_scores else tested
    if not joint:
        return Nulls(tested, raw, None, None)
    first = allowing_for(design, joint.null, groups)
    same = joint.null is joint.raw_null
    return Nulls(tested, raw, first, first if same else allowing_for(design, joint.raw_null, groups))


def nulls_in(covariance: Covariance, trait: Trait, groups: Ints, terms: Floats, sites: Ints) -> Nulls:
    """With the `groups`, and posed for models that also have about these `terms`."""
    design, joint = trait.design, trait.joint
    members, responses = design.relatedness.groups.standardised(groups), [trait.tested[None]]
    responses += [trait.standardised[None]] * trait.tests_scores
    if joint:
        responses += [joint.tested, *[joint.raw] * (joint.null is not joint.raw_null)]
    beside = np.vstack([terms, members], dtype=np.float32), np.append(sites, np.full(len(groups), NOWHERE))
    posed, embedded = covariance.posed(design.covariates, np.vstack(responses), *beside)
    fixed, singles = posed.embed(np.vstack([design.covariates, members])), 1 + trait.tests_scores
    fits = [Fit.by_reml(posed, fixed, row) for row in embedded[:singles]]
    if not joint:
        return Nulls(fits[0], fits[-1], None, None)
    tables = zip(
        np.split(embedded[singles:], len(responses) - singles), (joint.null, joint.raw_null), strict=False
    )
    joint_fits = [JointFit.by_reml(posed, fixed, table, own.noise) for table, own in tables]
    return Nulls(fits[0], fits[-1], joint_fits[0], joint_fits[-1])


def nulls_near(covariance: Covariance, trait: Trait, groups: Ints, snps: Ints, nonadditive: Ints) -> Nulls:
    """With the `groups`, for models that also have about these `snps`, of which some are `nonadditive`."""
    design = trait.design
    if covariance.exact:
        return own_nulls(trait, groups)
    terms = np.vstack(
        [design.panel.centred(snps, np.float32), heterozygosity_of(design, nonadditive)], dtype=np.float32
    )
    return nulls_in(covariance, trait, groups, terms, design.panel.rows[np.append(snps, nonadditive)])
