"""Seeded mutations of each input format. A reader may refuse a file, but may not crash or misread it."""

import os
import random
from pathlib import Path

import numpy as np
import pytest
from helpers import load_cohort
from numpy.testing import assert_allclose, assert_array_equal
from panels import Panel, lines_of, unpacked

from gwastool.errors import InputError

ROUNDS = int(os.environ.get("GWASTOOL_MUTATIONS", 40))
PANEL = Panel.random(14, 12)
RNG = np.random.default_rng(1)
VALUES = RNG.normal(20, 3, (14, 3)).round(2)
KINSHIP = np.cov(RNG.normal(size=(14, 50))).round(4)
TABLE = [["id", "a", "b", "c"], *([name, *row] for name, row in zip(PANEL.ids, VALUES, strict=True))]
ROWS = {
    "bim": PANEL.bim_rows(),
    "fam": PANEL.fam_rows(),
    "vcf": PANEL.vcf_rows(),
    "hapmap": PANEL.hapmap_rows(),
    "pheno": TABLE,
    "covar": TABLE,
    "kinship": [["id", *PANEL.ids], *([name, *row] for name, row in zip(PANEL.ids, KINSHIP, strict=True))],
    "keep": [[name, name] for name in PANEL.ids[::2]],
    "extract": [[site[1]] for site in PANEL.sites[::2]],
}
JUNK = [b"", b"NA", b"1e999", b"\xc3\xa9", *(bytes([byte]) for byte in b'\t \n\r,;"#\0\xff-./7')]


@pytest.fixture
def load(tmp_path):
    """The cohort with one file replaced, or None if it is refused."""
    prefix = PANEL.write_plink(tmp_path / "panel")
    (tmp_path / "traits").write_text(lines_of(TABLE))

    def with_file(kind, data):
        Path(f"{prefix}.{kind}").write_bytes(data)
        options = {"pheno": str(tmp_path / "traits"), kind: f"{prefix}.{kind}"}
        options["bfile"] = None if kind in ("vcf", "hapmap") else prefix
        try:
            return load_cohort(**options)
        except InputError as error:
            assert str(error).count("\n") <= 1
            return None

    return with_file


def scrambled(data, chance):
    for _ in range(chance.choice([1, 1, 2, 5])):
        start = chance.randrange(len(data) + 1)
        end = start + chance.choice([0, 0, 1, 1, 3, 40, len(data)])
        data = data[:start] + chance.choice(JUNK) + data[end:]
    return data


@pytest.mark.parametrize("kind", [*ROWS, "bed"])
def test_scrambled_bytes_never_crash(load, tmp_path, kind):
    clean = (tmp_path / "panel.bed").read_bytes() if kind == "bed" else lines_of(ROWS[kind]).encode()
    assert load(kind, clean)
    for seed in range(ROUNDS):
        if cohort := load(kind, scrambled(clean, random.Random(seed))):
            assert len(unpacked(cohort.genotypes)) == len(cohort.genotypes.variants)
            assert not np.isinf(cohort.traits).any()
            assert np.isfinite(cohort.covariates).all()


def damaged_row(rows, chance):
    """The rows with one below the header damaged."""
    rows = [list(map(str, row)) for row in rows]
    index = chance.randrange(next(i for i, row in enumerate(rows) if len(row) > 1) + 1, len(rows))
    row, column = rows[index], chance.randrange(len(rows[index]))
    match chance.randrange(7):
        case 0:
            del row[column]
        case 1:
            row.insert(column, row[column])
        case 2:
            row[column] = chance.choice(["oops", "inf", "1.2.3", "0/3", "AGT"])
        case 3:
            row[column : column + 2] = ["".join(row[column : column + 2])]
        case 4:
            del rows[index]
        case 5:
            rows[index : index + 2] = [[cell for part in rows[index : index + 2] for cell in part]]
        case 6:
            del row[column + 1 :]
    return rows


@pytest.mark.parametrize("kind", ["bim", "fam", "vcf", "hapmap", "pheno", "covar", "kinship"])
def test_damaged_rows_are_refused_or_leave_every_value_in_its_place(load, kind):
    refused = 0
    for seed in range(ROUNDS):
        chance = random.Random(seed)
        separator = "\t" if kind == "vcf" else chance.choice("\t " if kind in ("bim", "fam") else "\t ,;")
        cohort = load(kind, lines_of(damaged_row(ROWS[kind], chance), separator).encode())
        if not cohort:
            refused += 1
            continue
        assert cohort.trait_names == ["a", "b", "c"], seed
        present = np.isfinite(cohort.traits)
        assert_array_equal(cohort.traits[present], VALUES[cohort.samples].T[present], f"seed {seed}")
        assert present.sum() >= VALUES.size - 3, seed
        if kind == "covar":
            assert_array_equal(cohort.covariates, VALUES[cohort.samples].T, f"seed {seed}")
        if kind == "kinship":
            assert_allclose(
                cohort.kinship, KINSHIP[np.ix_(cohort.samples, cohort.samples)], err_msg=f"seed {seed}"
            )
        rows = cohort.genotypes.variants["BP"].to_numpy() // 1000 - 1
        assert len(rows) >= 11, seed
        # With a damaged `alleles` column, HapMap's A1 may be the other allele.
        swapped = cohort.genotypes.variants["A2"].to_numpy() == [PANEL.sites[row][3] for row in rows]
        expected = np.where(swapped[:, None], 2 - PANEL.copies[rows], PANEL.copies[rows])
        assert_array_equal(unpacked(cohort.genotypes), expected, f"seed {seed}")
    assert refused > ROUNDS / 4


@pytest.mark.parametrize("kind", ["pheno", "covar", "kinship", "hapmap"])
def test_any_mixture_of_harmless_changes_reads_the_same(load, kind):
    for seed in range(ROUNDS // 2):
        chance = random.Random(seed)
        separator, quote = chance.choice("\t ,;"), chance.choice(["", '"'])
        mark = chance.choice(".,") if kind != "hapmap" and (separator in "\t;" or quote) else "."
        header, *body = ROWS[kind]
        if kind != "hapmap":
            body = chance.sample(body, len(body))
        rows = [[quote + str(cell).replace(".", mark) + quote for cell in row] for row in [header, *body]]
        ending = chance.choice(["", separator]) + chance.choice(["\n", "\r\n", "\n\n"])
        text = chance.choice(["", "Field trial 2021\n", "# Höhe\n\n"]) + lines_of(rows, separator).replace(
            "\n", ending
        )
        cohort = load(kind, text.encode(chance.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])))
        assert cohort, seed
        assert cohort.trait_names == ["a", "b", "c"], seed
        PANEL.check(cohort.genotypes)
        found, expected = {"covar": (cohort.covariates, VALUES.T), "kinship": (cohort.kinship, KINSHIP)}.get(
            kind, (cohort.traits, VALUES.T)
        )
        assert_array_equal(found, expected, f"seed {seed}")
