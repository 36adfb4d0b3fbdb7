"""What `evaluate` reads: the truth, and the calls of gwastool's runs and of other programs."""

import glob
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from gwastool import schema
from gwastool.errors import InputError
from gwastool.io import results
from gwastool.io.positions import Unit
from gwastool.io.snp_tables import read_snp_table, standardised
from gwastool.io.text import require_file
from gwastool.settings.methods import Calling
from gwastool.settings.simulation import Scoring
from gwastool.wording import count_of, some_of

log = logging.getLogger("gwastool")

_CALL_COLUMNS = ("TRAIT", "CHR", "BP", "SNP", "A1", "A2", "BETA", "DOMINANCE", "MODE", "VARIES")
_OWN_FILE = re.compile(r"\.((qtn|candidates|traits)\.tsv|association\.json|)$")
_OWN_TABLES = ("traits", "qtn", "candidates")
# The options that suit only some results, and which those are.
_SUITS = {
    "lod": "runs of mblasso",
    "top": "runs of tslrf",
    "rule": "runs of mblasso and tslrf",
    "p_threshold": "other programs' tables",
    "tested": "lists of calls that are not whole scans",
}
_ALPHA = 0.05
_TRAITS_SCHEMA = pl.Schema({"TRAIT": pl.String(), "M": pl.Int64()})


@dataclass(frozen=True)
class Run:
    label: str
    traits: pl.DataFrame  # TRAIT and M, the SNPs tested, for each trait that was analysed
    calls: pl.DataFrame  # _CALL_COLUMNS
    candidates: pl.DataFrame | None = None  # of a forest: TRAIT CHR BP SNP IMPORTANCE RANK
    options: frozenset[str] = frozenset()  # those of _SUITS that apply to it
    effects: pl.DataFrame | None = None  # of a joint run: TRAIT SNP ENV BETA


@dataclass(frozen=True)
class Source:
    """One value of --results: a gwastool run with its prefix, or other programs' tables."""

    label: str
    prefix: str | None
    files: list[Path]


def _own_table(prefix: str, name: str) -> Path:
    return Path(f"{prefix}.{name}.tsv")


def _source(value: str) -> Source:
    label, named, place = value.partition("=")
    if not named or "/" in label or Path(value).exists() or _own_table(value, "traits").exists():
        label, place = "", value
    path = Path(place).expanduser()
    for prefix in (str(path), _OWN_FILE.sub("", str(path))):
        if _own_table(prefix, "traits").is_file():
            return Source(label, prefix, [_own_table(prefix, name) for name in _OWN_TABLES])
    if path.is_dir():
        files = list(path.glob("*.assoc.txt*"))
    else:
        files = [path] if path.exists() else [Path(name) for name in glob.glob(str(path))]  # noqa: PTH207
    if not files:
        raise InputError(
            f"--results {place}: found no such file, no GEMMA output in a folder of that name, and no "
            f"{place}.traits.tsv. Give the --out of a finished run, or another program's table."
        )
    return Source(label, None, sorted(files))


def find_sources(values: Sequence[str]) -> list[Source]:
    """Values are PATH or LABEL=PATH. Without a label, a run is named after its files."""
    sources = [_source(value) for value in values]
    names = [
        Path(source.prefix).name if source.prefix else re.sub(r"\..*", "", Path(value).name).strip("*_-")
        for source, value in zip(sources, values, strict=True)
    ]
    labels = [
        source.label or (name if name and names.count(name) == 1 else value)
        for source, name, value in zip(sources, names, values, strict=True)
    ]
    return [
        Source(" ".join(label.split()), source.prefix, source.files)
        for label, source in zip(labels, sources, strict=True)
    ]


def unit_of_runs(sources: Sequence[Source]) -> Unit:
    records = (results.read_record(source.prefix, "association") for source in sources if source.prefix)
    return results.unit_of(next(filter(None, records), {}))


def _with_patterns(truth: pl.DataFrame, gxe: Path, unit: Unit) -> pl.DataFrame:
    """Adds each QTN's PATTERN, and its EFFECTS in each environment, if the truth is that of a trial."""
    if not gxe.is_file():
        return truth
    rows = _read_own_table(gxe, schema.GXE, schema.GXE.names, unit)
    each = rows.group_by("TRAIT", "SNP").agg(pl.first("PATTERN"), EFFECTS=pl.struct("ENV", TRUE="BETA"))
    return truth.join(each, on=["TRAIT", "SNP"], how="left", maintain_order="left")


def read_truth(path: Path, unit: Unit) -> pl.DataFrame:
    """The columns of a call, and H2. A trait with no QTN has one row, whose BP is null."""
    table = read_snp_table(path, ("TRAIT", "CHR", "BP"), unit, unplaced=True)
    if table.frame.is_empty():
        raise InputError(f"{path} has a header and no rows. Give the truth.tsv that `simulate` wrote.")
    truth = standardised(table.frame, (*_CALL_COLUMNS, "H2", "SCALE"))
    repeated = truth.select(~pl.struct("TRAIT", "CHR", "BP", "SNP").is_first_distinct()).to_series()
    for row in repeated.arg_true()[:1]:
        raise table.error(row, f"this row of trait {truth['TRAIT'][row]} repeats an earlier one. Remove it.")
    unplaced = truth["BP"].is_null() & (truth["BETA"].is_not_null() | truth["H2"].is_not_null())
    for row in unplaced.arg_true()[:1]:
        raise table.error(row, "an effect with no chromosome and position. Fill them in, or remove the row.")
    truth = _with_patterns(truth, Path(str(path).removesuffix("truth.tsv") + schema.GXE.suffix), unit)
    # Effects on a liability are not in the units of the 0/1 trait that was analysed.
    effects = pl.when(pl.col("SCALE").ne_missing("liability")).then(pl.col("BETA", "DOMINANCE"))
    return truth.with_columns(effects.name.keep()).drop("SCALE")


def _published_calls(candidates: pl.DataFrame, scoring: Scoring) -> pl.DataFrame:
    passes = pl.col("PUBLISHED") == 1
    if scoring.lod is not None and "LOD" in candidates:
        passes = pl.col("LOD").cast(pl.Float64) >= scoring.lod
    if scoring.top is not None and "RANK" in candidates:
        passes = pl.col("RANK").cast(pl.Float64) <= scoring.top
    return candidates.filter(passes).rename({"EFFECT": "BETA"}, strict=False)


def _read_own_table(path: Path, declared: schema.Table, required: Sequence[str], unit: Unit) -> pl.DataFrame:
    require_file(path)
    return results.read_table(path, declared, unit, lambda rows: rows.with_columns(required))


def _over_environments(run: Run) -> Run:
    """Takes the runs of --by-env together. A trait's calls are those of any environment."""
    trait = pl.col("TRAIT").str.replace("@.*", "")
    traits = run.traits.group_by(trait, maintain_order=True).agg(pl.max("M"))
    calls = run.calls.with_columns(trait, pl.col("BETA", "DOMINANCE") * None)
    return replace(run, traits=traits, calls=calls, candidates=None)


def _read_own(source: Source, record: dict[str, Any], scoring: Scoring, unit: Unit) -> list[Run]:
    """A run under each of the rules asked for."""
    traits_file, calls_file, candidates_file = source.files
    traits = _read_own_table(traits_file, schema.TRAITS, ("TRAIT", "STATUS", "M"), unit)
    if failed := int((traits["STATUS"] != "ok").sum()):
        log.warning("%s: left out %s that the run failed on.", source.label, count_of(failed, "trait"))
    traits = traits.filter(STATUS="ok").select(_TRAITS_SCHEMA.names()).cast(_TRAITS_SCHEMA)
    calls = _read_own_table(calls_file, schema.QTN, _CALL_COLUMNS[:3], unit)
    if not candidates_file.exists() or "candidates.tsv" not in record.get("files", ["candidates.tsv"]):
        return [Run(source.label, traits, standardised(calls, _CALL_COLUMNS))]

    candidates = _read_own_table(candidates_file, schema.CANDIDATES, (*_CALL_COLUMNS[:3], "PUBLISHED"), unit)
    if (
        scoring.rule in ("calibrated", "both")
        and Calling.from_options(record.get("options", {})).rule == "published"
    ):
        raise InputError(
            f"{source.prefix} was run with --rule published, so it holds no calibrated calls. "
            "Repeat it with the default rule, or score it with --rule published."
        )
    forest = None
    if "IMPORTANCE" in candidates:
        forest = standardised(candidates, ("TRAIT", "CHR", "BP", "SNP", "IMPORTANCE", "RANK"))
    chosen = {source.label: calls}
    if scoring.rule == "published":
        chosen = {source.label: _published_calls(candidates, scoring)}
    elif scoring.rule == "both":
        chosen[f"{source.label} published"] = _published_calls(candidates, scoring)
    options = frozenset({"rule", "top" if "RANK" in candidates else "lod"})
    return [
        Run(label, traits, standardised(rows, _CALL_COLUMNS), forest, options)
        for label, rows in chosen.items()
    ]


def _trait_of_file(path: Path, traits: set[str]) -> str:
    """The longest trait that the file's name spells as whole words: T12 for gemma_T12.assoc.txt."""
    if len(traits) == 1:
        return next(iter(traits))
    words = re.split(r"([\W_])", path.name)
    spans = {"".join(words[start:stop]) for stop in range(len(words) + 1) for start in range(stop)}
    named = sorted(spans & traits, key=lambda name: (-len(name), name))
    if not named or any(other not in named[0] for other in named):
        raise InputError(
            f"{path} has no TRAIT column, and its name does not spell one trait of the truth "
            f"({some_of(sorted(traits))}). Add the column, or put the trait in the file's name."
        )
    return named[0]


def _read_foreign(
    path: Path, label: str, known: Sequence[str], scoring: Scoring, unit: Unit
) -> tuple[Run, str]:
    """A table's calls, and how they were chosen."""
    frame = read_snp_table(path, ("CHR", "BP"), unit).frame
    traits = known
    if "TRAIT" not in frame:
        in_header = set(frame["HEADER_TRAIT"].head(1)) if "HEADER_TRAIT" in frame else set()
        named = [trait for trait in known if trait.upper() in in_header]
        traits = named if len(named) == 1 else [_trait_of_file(path, set(known))]
        frame = frame.with_columns(TRAIT=pl.lit(traits[0]))
    frame = standardised(frame, (*_CALL_COLUMNS, "P"))
    if scoring.p_threshold is not None and len(frame) and not frame["P"].count():
        raise InputError(f"--p-threshold needs P values, and {path} has none. Name their column P or LOG10P.")
    # Nobody lists SNPs of such P values as findings.
    is_scan = bool((frame["P"] > 0.5).any())
    if is_scan:
        tested = frame.group_by("TRAIT", maintain_order=True).agg(M=pl.col("P").count()).cast(_TRAITS_SCHEMA)
    else:
        listed = list(dict.fromkeys([*traits, *frame["TRAIT"].unique(maintain_order=True)]))
        tested = pl.DataFrame({"TRAIT": listed, "M": [None] * len(listed)}, _TRAITS_SCHEMA)
    rule = "every row is a call"
    if scoring.p_threshold is not None:
        frame, rule = (
            frame.filter(pl.col("P") <= scoring.p_threshold),
            f"calls have P <= {scoring.p_threshold:g}",
        )
    elif is_scan:
        frame = frame.filter(pl.col("P") <= _ALPHA / pl.col("P").count().over("TRAIT"))
        rule = f"a whole scan, whose calls pass Bonferroni's threshold at {_ALPHA}"
    options = frozenset({"p_threshold"} if is_scan else {"p_threshold", "tested"})
    return Run(label, tested, frame.drop("P"), options=options), rule


def _pooled(parts: list[Run], known: pl.Series) -> Run:
    """The runs of one label as one, on the traits of the truth."""
    label = parts[0].label
    traits = pl.concat(part.traits for part in parts)
    calls = pl.concat(part.calls for part in parts)
    for trait in traits.filter(pl.col("TRAIT").is_duplicated())["TRAIT"][:1]:
        raise InputError(f"{label} holds trait {trait} twice. Give each run its own --results LABEL=PATH.")
    in_truth = pl.col("TRAIT").is_in(known.implode())
    unknown = traits.filter(~in_truth)["TRAIT"]
    if len(unknown) == len(traits) or (len(unknown) and len(calls) and calls.filter(in_truth).is_empty()):
        raise InputError(
            f"{label} has results for none of the truth's traits ({some_of(known)}); it has: "
            f"{some_of(unknown) or 'none'}. Give the truth from which its traits were simulated."
        )
    if len(unknown):
        log.warning(
            "%s: left out %s not in the truth: %s", label, count_of(len(unknown), "trait"), some_of(unknown)
        )
    forests = [part.candidates.filter(in_truth) for part in parts if part.candidates is not None]
    calls = calls.filter(in_truth).unique(["TRAIT", "CHR", "BP", "SNP"], keep="first", maintain_order=True)
    effects = [part.effects for part in parts if part.effects is not None]
    pooled = Run(label, traits.filter(in_truth), calls, pl.concat(forests) if forests else None)
    return replace(pooled, effects=pl.concat(effects)) if effects else pooled


def _account_for_options(runs: Sequence[Run], scoring: Scoring) -> None:
    """An option that suits none of the results is refused, and one that suits some says which it skips."""
    for name, suited in _SUITS.items():
        skipped = [run.label for run in runs if name not in run.options]
        if skipped and getattr(scoring, name) is not None:
            problem = f"--{name.replace('_', '-')} is for {suited}, so it does not apply to "
            problem += f"{some_of(dict.fromkeys(skipped))}."
            if len(skipped) == len(runs):
                raise InputError(f"{problem} Leave it out.")
            log.warning("%s", problem)


def read_runs(sources: Sequence[Source], traits: pl.Series, scoring: Scoring, unit: Unit) -> list[Run]:
    """A run for each label. `traits` are those of the truth."""
    by_label: dict[str, list[Run]] = {}
    for source in sources:
        if source.prefix:
            record = results.read_record(source.prefix, "association") or {}
            parts = _read_own(source, record, scoring, unit)
            if record.get("options", {}).get("by_env"):
                parts = list(map(_over_environments, parts))
            elif schema.EFFECTS.suffix in record.get("files", []) and scoring.rule != "published":
                path = _own_table(source.prefix, schema.EFFECTS.name)
                parts[0] = replace(
                    parts[0], effects=_read_own_table(path, schema.EFFECTS, schema.EFFECTS.names, unit)
                )
        else:
            known = traits.to_list()
            tables = [_read_foreign(path, source.label, known, scoring, unit) for path in source.files]
            parts, rules = [part for part, _ in tables], dict.fromkeys(rule for _, rule in tables)
            log.info("%s: %s; %s.", source.label, count_of(len(tables), "table"), ", or ".join(rules))
        for part in parts:
            by_label.setdefault(part.label, []).append(part)
    _account_for_options([part for parts in by_label.values() for part in parts], scoring)
    return [_pooled(parts, traits) for parts in by_label.values()]
