"""What a column's name says about it."""

import enum
import re

_SUFFIX = r"s?[ _.-]?(ids?|names?|no\.?|nr\.?|num|number|code)?"
_SAMPLE = re.compile(
    "(sample|line|acc|accession|geno|genotype|individual|indiv|ind|strain|ecotype|subject|animal|variety|"
    f"cultivar|hybrid|clone|germplasm){_SUFFIX}|tax(a|on)|gid|<\\w+>",
    re.IGNORECASE,
)
_ANY_ID = re.compile(rf"(?i:(.*[ _.-])?ids?|name|entry{_SUFFIX})|.*[a-z]I[Dd]s?")
_PLOT = re.compile(f"plot{_SUFFIX}", re.IGNORECASE)
_ENVIRONMENT = re.compile(
    f"(env|environ|environment|site|loc|location|year|yr|season|trial|experiment|expt?|field){_SUFFIX}",
    re.IGNORECASE,
)
_ENDS_IN_ENVIRONMENT = re.compile(
    r"(?i:.*[ _.-](year|season|site|location))|.*[a-z](Year|Season|Site|Location)"
)
_PLACE = re.compile(
    r"(i|inc|sub)?[ _.-]?(block|bloc|blk)|tier|pass|(field|plot)[ _.-]?(row|col|column|range)", re.IGNORECASE
)
_REPLICATE = re.compile(r"rep(l|licate|lication|etition)?s?[ _.-]?(no|nr|id|num|number)?", re.IGNORECASE)
_SUMMARY = re.compile(
    r"((grand|overall|trial|site|check)[ _]?)?(total|sum|mean|average|avg)s?|min|max|(lsd|cv|sd|sed?)\b.*",
    re.IGNORECASE,
)
_SOMETHING_ELSE = re.compile(
    "(plot|row|col|column|range|rep|block|herd|batch|family|sire|dam|father|mother|parent|index|idx|obs|"
    rf"order){_SUFFIX}|fid|pat|mat|n[or]?\.?|#|unnamed: 0|\.\.\.1",
    re.IGNORECASE,
)


class Claim(enum.IntEnum):
    """How strongly a name says that its column holds the samples' IDs."""

    SOMETHING_ELSE = -2
    NOTHING = 0
    ANY_ID = 1  # such as `ID` or `entry`, which often head a count of the rows
    SAMPLE = 2
    IID = 4


def claim(name: str) -> Claim:
    bare = name.lstrip("# ") or name
    if bare.lower() == "iid":
        return Claim.IID
    for pattern, found in (
        (_SOMETHING_ELSE, Claim.SOMETHING_ELSE),
        (_SAMPLE, Claim.SAMPLE),
        (_ANY_ID, Claim.ANY_ID),
    ):
        if pattern.fullmatch(bare):
            return found
    return Claim.NOTHING


def is_plot(name: str) -> bool:
    return bool(_PLOT.fullmatch(name))


def is_environment(name: str) -> bool:
    return bool(_ENVIRONMENT.fullmatch(name))


def may_be_environment(name: str) -> bool:
    """`harvest_year` is one, and `release_year` is not."""
    return bool(_ENDS_IN_ENVIRONMENT.fullmatch(name))


def is_replicate(name: str) -> bool:
    return bool(_REPLICATE.fullmatch(name))


def is_place_in_field(name: str) -> bool:
    return claim(name) == Claim.SOMETHING_ELSE or is_replicate(name) or bool(_PLACE.fullmatch(name))


def is_summary(label: str) -> bool:
    return bool(_SUMMARY.fullmatch(label))


def heads_labels(name: str) -> bool:
    """Whether a row that starts with this cell is a header."""
    return claim(name) > Claim.NOTHING or name.lstrip("# ").lower() == "fid" or is_plot(name)
