"""One panel in every format, and each format's doubts and faults."""

import random
from pathlib import Path

import formats
import numpy as np
import polars as pl
import pytest
from conftest import gwastool, table
from formats import as_flags, by_sample, by_snp, letters, numbers, place, plain_map, saved
from helpers import random_copies, write_traits
from numpy.testing import assert_allclose, assert_array_equal
from panels import Panel, log_messages, needs_plink2, plink2, unpacked
from test_damaged_inputs import ROUNDS, damaged_row, scrambled

import gwastool as api
from gwastool.errors import InputError
from gwastool.io.genotypes import long_lines, spool
from gwastool.io.genotypes.filesets import genotype_files
from gwastool.io.genotypes.formats import read_genotypes
from gwastool.io.genotypes.marker_table import grid
from gwastool.settings.inputs import GenotypeSource

messages = pytest.fixture(log_messages)
EVERY_FORMAT = [*formats.OUR_OWN, *(pytest.param(write, marks=needs_plink2) for write in formats.BY_PLINK)]
PANEL = Panel.random()
PLACE = ["SNP", "Chr", "Pos"]


def read(**options):
    return read_genotypes(GenotypeSource.from_options(options))


def as_counted_in(panel, genotypes):
    """The panel's copies of the allele that a format counts."""
    flipped = genotypes.variants["A1"].to_numpy() == [site[4] for site in panel.sites]
    return np.where(flipped[:, None], 2 - panel.copies, panel.copies)


@pytest.mark.parametrize("write", EVERY_FORMAT)
def test_every_format_gives_the_same_genotypes(write, tmp_path, monkeypatch):
    for module in (spool, long_lines):
        monkeypatch.setattr(module, "BLOCK_CALLS", 150)
    monkeypatch.setattr(grid, "_TRANSPOSED_CELLS", 400)
    genotypes = read(**write(PANEL, tmp_path))
    assert genotypes.variants["CHR", "SNP", "BP"].rows() == [site[:3] for site in PANEL.sites]
    assert genotypes.samples["IID"].to_list() == PANEL.ids and genotypes.store.bits == 2
    assert_array_equal(unpacked(genotypes), as_counted_in(PANEL, genotypes))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, copies = tmp_path_factory.mktemp("study"), random_copies(3, 300, 150, missing=0.03)
    copies[[40, 170, 260]] = np.random.default_rng(3).binomial(2, 0.5, (3, 150))
    panel, known = Panel.random(150, 300), np.nan_to_num(copies, nan=1)
    panel.copies, panel.sites = copies, [(*site[:2], 50 * site[2], *site[3:]) for site in panel.sites]
    values = (
        known[40]
        + 1.3 * (known[170] == 1)
        - 1.3 * (known[260] > 0)
        + np.random.default_rng(3).normal(size=150) / 1.5
    )
    inputs = "--pheno", write_traits(folder / "traits.tsv", panel.ids, y=values), "--out", "-"
    calls = table(
        gwastool("mblasso", "--bfile", panel.write_plink(folder / "panel"), *inputs).stdout.encode()
    )
    assert calls["SNP", "MODE"].rows() == [
        ("snp40", "additive"),
        ("snp170", "overdominant"),
        ("snp260", "dominant"),
    ]
    return panel, inputs, calls


@pytest.mark.parametrize("write", EVERY_FORMAT)
def test_every_format_gives_the_same_calls(write, study, tmp_path):
    panel, inputs, expected = study
    calls = table(gwastool("mblasso", *as_flags(write(panel, tmp_path)), *inputs).stdout.encode())
    same = "SNP", "CHR", "BP", "CS_START", "CS_END", "REGION_START", "REGION_END"
    assert calls[same].equals(expected[same])
    sizes = pl.col("BETA").abs(), "LOG10P", "PROBABILITY", "DOMINANCE", "PVE"
    assert_allclose(calls.select(sizes), expected.select(sizes), rtol=1e-4)


@pytest.mark.parametrize(
    "write",
    [
        formats.gapit,
        formats.bimbam,
        formats.gwaspoly_acgt,
        formats.vcf_ds,
        formats.vcf_gp,
        *EVERY_FORMAT[-5:],
    ],
)
def test_scrambled_files_never_crash(write, tmp_path, messages):
    options, refused = write(PANEL, tmp_path), 0
    for path in genotype_files(GenotypeSource.from_options(options)):
        clean = path.read_bytes()
        for seed in range(ROUNDS // 2):
            path.write_bytes(scrambled(clean, random.Random(seed)))
            try:
                genotypes = read(**options)
            except InputError as error:
                refused += 1
                assert str(error).count("\n") <= 1
            else:
                assert unpacked(genotypes).shape == (len(genotypes.variants), len(genotypes.samples))
        path.write_bytes(clean)
    assert refused > ROUNDS / 8


@pytest.mark.parametrize(
    "write",
    [
        formats.gapit,
        formats.rrblup,
        formats.gwaspoly_acgt,
        formats.slashes,
        pytest.param(formats.plink_ped, marks=needs_plink2),
    ],
)
def test_damaged_rows_are_refused_or_leave_every_call_in_its_place(write, tmp_path, messages):
    options, refused = write(PANEL, tmp_path), 0
    path = genotype_files(GenotypeSource.from_options(options))[0]
    separator = next(one for one in "\t;," if one in path.read_text())
    rows = [line.split(separator) for line in path.read_text().splitlines()]
    for seed in range(ROUNDS):
        saved(tmp_path, path.name, damaged_row(rows, random.Random(seed)), separator)
        try:
            genotypes = read(**options)
        except InputError:
            refused += 1
            continue
        if "AGT" in genotypes.variants["A1"] and "file" in options:  # a third allele, which a .ped may have
            continue
        snps = (
            pl.Series(formats.names(PANEL))
            .to_frame("SNP")
            .with_row_index()
            .join(genotypes.variants.with_row_index("ROW"), on="SNP")
        )
        known = [
            (at, PANEL.ids.index(name))
            for at, name in enumerate(genotypes.samples["IID"])
            if name in PANEL.ids
        ]
        found, own = (np.array(part) for part in zip(*known, strict=True))
        assert len(snps) >= 39 and len(known) >= 22, seed
        got, true = unpacked(genotypes)[snps["ROW"]][:, found], PANEL.copies[snps["index"]][:, own]
        assert all(
            np.array_equal(one, other, True) or np.array_equal(one, 2 - other, True)
            for one, other in zip(got, true, strict=True)
        ), seed
    assert refused > ROUNDS / 2


def table_of(folder, calls, **options):
    return read(
        geno_table=saved(folder, "table.txt", by_snp(PANEL, PLACE, place, lambda row, *_: calls(row))),
        **options,
    )


@pytest.mark.parametrize("missing", ["-1", "5", "9", "-9", "-999", "", ".", "-", "nan"])
def test_codes_for_a_missing_call(tmp_path, missing, messages):
    assert_array_equal(unpacked(table_of(tmp_path, lambda row: numbers(row, missing=missing))), PANEL.copies)


@pytest.mark.parametrize(
    ("spell", "doubt", "settled", "expected"),
    [
        (lambda row: numbers(row, missing="4"), "from 0 to 4", {"geno_coding": (0, 2)}, PANEL.copies),
        (lambda row: numbers(row - 1, missing="2"), "from -1 to 2", {"geno_coding": (-1, 1)}, PANEL.copies),
        (
            lambda row: numbers(row // 2, missing="-1"),
            "if it is a missing",
            {"geno_coding": (0, 1)},
            PANEL.copies // 2 * 2,
        ),
        (
            lambda row: numbers(row > 0),
            "--geno-coding 0,1 if",
            {"geno_coding": (0, 1)},
            2.0 * (PANEL.copies > 0),
        ),
        (
            lambda row: numbers(row > 0),
            "--geno-coding 0,2 if",
            {"geno_coding": (0, 2)},
            1.0 * (PANEL.copies > 0),
        ),
        (
            lambda row: numbers(row, missing="3"),
            "--geno-coding LOW,HIGH",
            {"geno_coding": (0, 2)},
            PANEL.copies,
        ),
        (
            lambda row: numbers(row, missing="3"),
            "--ploidy",
            {"ploidy": 3},
            np.nan_to_num(PANEL.copies, nan=3),
        ),
        (
            lambda row: numbers(row, shift=1),
            "from 1 to 3",
            {"geno_coding": (1, 3)},
            PANEL.copies,
        ),
    ],
)
def test_a_doubtful_coding_names_the_option_that_settles_it(
    tmp_path, spell, doubt, settled, expected, messages
):
    with pytest.raises(InputError, match=doubt):
        table_of(tmp_path, spell)
    assert_array_equal(unpacked(table_of(tmp_path, spell, **settled)), expected)


def test_dosages_with_decimal_commas_and_overshoots(tmp_path, messages):
    values = np.random.default_rng(0).uniform(-1, 1, PANEL.copies.shape).round(3)
    values[0, :2] = 1.2, -1.1
    rows = iter(values)
    genotypes = table_of(tmp_path, lambda _: [cell.replace(".", ",") for cell in numbers(next(rows))])
    assert_allclose(unpacked(genotypes), values.clip(-1, 1) + 1, atol=2e-5)


def with_column(rows, at, name, cells):
    return [[*row[:at], cell, *row[at:]] for row, cell in zip(rows, [name, *cells], strict=False)]


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: with_column(rows, 3, "Quality", np.linspace(0.11, 0.99, 40).round(3)),
        lambda rows: with_column(rows, 99, "Note", ["checked"] * 40),
        lambda rows: with_column(rows, 99, "MAF", [0.25] * 40),
        lambda rows: [row[3:] + row[:3] for row in rows],
        lambda rows: [rows[0], ["", "", "(bp)", *[""] * 23], *rows[1:]],
        lambda rows: [*rows, ["Total", 80, 820_000, *[3] * 23]],
        lambda rows: [
            ["SNP", "Chr_v2", "Position (kb)", *rows[0][3:]],
            *([*row[:2], row[2] / 1000, *row[3:]] for row in rows[1:]),
        ],
    ],
)
def test_columns_and_rows_that_are_no_genotypes(tmp_path, change, messages):
    rows = change(by_snp(PANEL, PLACE, place, lambda row, *_: numbers(row)))
    genotypes = read(geno_table=saved(tmp_path, "table.csv", rows, ","))
    assert genotypes.variants["CHR", "SNP", "BP"].rows() == [site[:3] for site in PANEL.sites]
    assert_array_equal(unpacked(genotypes), PANEL.copies)


@pytest.mark.parametrize("name", ["Reference", "Hybrid", "CM"])
def test_a_first_sample_named_like_a_label(tmp_path, name, messages):
    panel = Panel(PANEL.copies, PANEL.sites, [name, *PANEL.ids[1:]])
    assert read(**formats.rrblup(panel, tmp_path)).samples["IID"].to_list() == panel.ids


@pytest.mark.parametrize("spellings", [("AA", "Aa", "aa", "NA"), ("B", "H", "D", "U"), ("G", "H", "T", "-")])
def test_letters_whose_meaning_depends_on_the_others(tmp_path, spellings, messages):
    found = unpacked(
        table_of(tmp_path, lambda row: [spellings[int(np.nan_to_num(value, nan=3))] for value in row])
    )
    assert_array_equal(np.abs(found - 1), np.abs(PANEL.copies - 1))
    assert_allclose(np.nanvar(found, axis=1), np.nanvar(PANEL.copies, axis=1))


@pytest.mark.parametrize(
    "rows",
    [
        [
            ["Chr", "Pos", "Gene", "AlleleID"],
            *([site[0], site[2], "none", site[1]] for site in PANEL.sites[::-1]),
        ],
        [[number, *place(*site)] for number, site in enumerate(PANEL.sites, 1)],
        [[site[0], site[2]] for site in PANEL.sites],
        [[site[0], site[2], site[1]] for site in PANEL.sites[::-1]],
    ],
)
def test_maps_in_other_layouts(tmp_path, rows, messages):
    options = formats.gapit(PANEL, tmp_path) | {"map": saved(tmp_path, "other.txt", rows)}
    assert read(**options).variants["CHR", "SNP", "BP"].rows() == [site[:3] for site in PANEL.sites]


@pytest.mark.parametrize("spellings", [("22", "12", "11", "0"), ("22", "21", "11", "NA")])
def test_pairs_of_numbered_alleles(tmp_path, spellings, messages):
    found = table_of(tmp_path, lambda row: [spellings[int(np.nan_to_num(value, nan=3))] for value in row])
    assert_array_equal(unpacked(found), PANEL.copies)


@pytest.mark.parametrize(
    ("name", "cell", "samples"), [("SNP_type", "AG", 23), ("Bases", "A/G", 23), ("F1", "AG", 24)]
)
def test_a_column_of_allele_pairs_is_no_sample(tmp_path, name, cell, samples, messages):
    rows = with_column(
        by_snp(PANEL, PLACE, place, lambda row, *_: letters(row, "A", "G")), 3, name, [cell] * 40
    )
    assert len(read(geno_table=saved(tmp_path, "table.txt", rows)).samples) == samples


def test_a_raw_table_without_its_pedigree(tmp_path, messages):
    rows = by_sample(PANEL, ["IID"])
    rows[0][1:] = [f"{site[1]}_{site[3]}" for site in PANEL.sites]
    genotypes = read(geno_table=saved(tmp_path, "table.txt", rows), map=plain_map(PANEL, tmp_path))
    assert genotypes.variants["CHR", "SNP", "BP", "A1"].rows() == [site[:4] for site in PANEL.sites]
    assert_array_equal(unpacked(genotypes), PANEL.copies)


@pytest.mark.parametrize("kind", ["geno_table", "hapmap"])
@pytest.mark.parametrize("call", ["CC.", ".CT", "C/T/", "CTN", "C.", "./T", "NNN"])
def test_a_half_call_is_missing_and_a_stray_mark_is_refused(tmp_path, kind, call):
    hapmap = ["rs#", "alleles", "chrom", "pos", "strand", *"vwxyz", "QCcode"]
    rows = [[*(hapmap if kind == "hapmap" else PLACE), "a", "b", "c"]]
    for snp, calls in enumerate([["CC", "CT", call], ["TT", "CT", "CC"]], 1):
        site = ["C/T", "1", f"{snp}0000", "+", *["NA"] * 6] if kind == "hapmap" else ["1", f"{snp}0000"]
        rows.append([f"m{snp}", *site, *calls])
    path = saved(tmp_path, "calls.txt", rows)
    if call in ("C.", "./T", "NNN"):
        assert np.isnan(unpacked(read(**{kind: path}))).tolist() == [[False, False, True], [False] * 3]
    else:
        with pytest.raises(InputError, match=f"line 2.*'{call}'"):
            read(**{kind: path})


def test_a_column_for_each_allele_is_refused(tmp_path):
    rows = [["id", "m7_1", "m7_2", "m8_1", "m8_2"], ["x", *"AGCC"], ["y", *"AACT"]]
    with pytest.raises(InputError, match="a column for each allele"):
        read(geno_table=saved(tmp_path, "table.txt", rows))


def test_a_doubtful_orientation_names_the_option(tmp_path, messages):
    path = saved(tmp_path, "table.csv", by_sample(PANEL, [""]), ",")
    with pytest.raises(InputError, match=r"23 rows could be samples or SNPs.*--geno-rows"):
        read(geno_table=path)
    assert_array_equal(unpacked(read(geno_table=path, geno_rows="samples")), PANEL.copies)
    square = Panel.random(30, 30)
    with pytest.raises(InputError, match="fits neither or both"):
        read(**formats.rmvp(square, tmp_path))


def test_samples_named_by_numbers_or_wells(tmp_path, messages):
    for ids in ([str(number) for number in range(1, 24)], [f"A{number}" for number in range(1, 24)]):
        panel = Panel(PANEL.copies, PANEL.sites, ids)
        for write in (
            formats.gapit,
            formats.rrblup,
            formats.mrmlm_cha,
            formats.gwaspoly_ab,
            formats.r_write_csv2,
        ):
            genotypes = read(**write(panel, tmp_path))
            assert genotypes.samples["IID"].to_list() == ids and len(genotypes.variants) == 40


def test_a_table_without_sample_names_is_never_joined_by_guess(study, tmp_path):
    panel, inputs, expected = study
    options = as_flags(
        {name: path for name, path in formats.bimbam(panel, tmp_path).items() if name != "geno_ids"}
    )
    assert "--geno-ids" in gwastool("lmm", *options, *inputs, status=1).stderr
    calls = table(gwastool("mblasso", *options, *inputs, "--id-column", "none").stdout.encode())
    assert calls["SNP"].equals(expected["SNP"])


def test_a_map_in_rs_spelling_or_lacking_snps(tmp_path, messages):
    panel = Panel(
        PANEL.copies, [(site[0], f"{at}-a", *site[2:]) for at, site in enumerate(PANEL.sites)], PANEL.ids
    )
    header, *body = by_sample(panel, ["taxa"])
    path = saved(
        tmp_path, "r.txt", [[header[0], *(f"X{name.replace('-', '.')}" for name in header[1:])], *body]
    )
    variants = read(geno_table=path, map=plain_map(Panel(None, panel.sites[1:], []), tmp_path)).variants
    assert variants["CHR", "SNP", "BP"].rows() == [("0", "X0.a", 0), *(site[:3] for site in panel.sites[1:])]
    assert "lacks 1 SNP" in messages.text
    with pytest.raises(InputError, match="has none of the SNPs"):
        read(geno_table=path, map=plain_map(PANEL, tmp_path))


def test_positions_in_the_names(tmp_path, messages):
    panel = Panel(
        PANEL.copies, [(site[0], f"S{site[0]}_{site[2]}00", *site[2:]) for site in PANEL.sites], PANEL.ids
    )
    variants = read(geno_table=saved(tmp_path, "gbs.txt", by_sample(panel, ["Taxa"]))).variants
    assert variants["CHR", "BP"].rows() == [(site[0], 100 * site[2]) for site in PANEL.sites]


@pytest.mark.parametrize("ploidy", [4, 6])
def test_polyploid_calls_in_every_spelling(tmp_path, ploidy, messages):
    copies = np.random.default_rng(0).integers(ploidy + 1, size=PANEL.copies.shape) + 0 * PANEL.copies
    panel = Panel(copies, PANEL.sites, PANEL.ids)
    spellings = ["/".join("0" * (ploidy - count) + "1" * count) for count in range(ploidy + 1)]
    as_letters = by_snp(
        panel,
        [*PLACE, "REF", "ALT"],
        lambda *site: [*place(*site), site[4], site[3]],
        lambda *row: letters(*row, ploidy=ploidy),
    )
    for options in (
        formats.gapit(panel, tmp_path),
        {"geno_table": saved(tmp_path, "letters.csv", as_letters, ",")},
        {"vcf": saved(tmp_path, "calls.vcf", panel.vcf_rows([*spellings, "./."]))},
    ):
        genotypes = read(**options)
        assert (genotypes.store.ploidy, genotypes.store.bits) == (ploidy, 8)
        assert_array_equal(unpacked(genotypes), copies)
    done = gwastool("qc", *as_flags(options), "--out", tmp_path / "qc")
    assert "go to a .pgen" in done.stderr and not (tmp_path / "qc.bed").exists()
    assert_array_equal(unpacked(read(pfile=str(tmp_path / "qc"))), copies)
    assert_allclose(
        table(tmp_path / "qc.variants.tsv")["A1_FREQ"], np.nanmean(copies, axis=1) / ploidy, rtol=1e-6
    )


def vcf_of(folder, *sites, **options):
    header = Panel.random(len(sites[0][-1].split()), 0).vcf_rows()
    rows = [
        [1, 10 * at + 1, f"v{at}", "A", alts, ".", passed, ".", keys, *calls.split()]
        for at, (alts, passed, keys, calls) in enumerate(sites)
    ]
    return read(vcf=saved(folder, "few.vcf", header + rows), **options)


@pytest.mark.parametrize(
    ("alts", "keys", "calls", "options", "expected"),
    [
        ("C,G", "GT", "0/1 1/2 2|2 ./. 0/0", {}, [[1, 1, 0, np.nan, 0], [0, 1, 2, np.nan, 0]]),
        ("C,G", "GT", "0/1 ./. 1|1 0|0 1/2", {}, [[1, np.nan, 2, 0, 1], [0, np.nan, 0, 0, 1]]),
        ("C", "GT", "0/1 1 0/1/1 .|. 1/1", {}, [[1.5, 3, 2, np.nan, 3]]),  # as long as five diploid calls
        ("C", "GT", "0/0/0/1 0/1/1/1 1 0 0/1", {}, [[1, 3, 4, 0, 2]]),
        ("C", "GT:DS", "0/0:0.25 0/1:1.5 1/1 1:0.75 ./.:.", {}, [[0, 1, 2, 2, np.nan]]),
        ("C", "GT:DS", "0/0:0.25 0/1:1.5 1/1 1:0.75 ./.:.", {"dosage": True}, [[0.25, 1.5, 2, 1.5, np.nan]]),
        ("C", "GT:DP:GP", "0/0:3:.5,.5,0 0/1:.:. 1:2:0.25,0.75", {"dosage": True}, [[0.5, 1, 1.5]]),
        ("C,G", "DS", "0.5,1 2,0 . 1e-1,0", {}, [[0.5, 2, np.nan, 0.1], [1, 0, np.nan, 0]]),
        ("C,G", "GP", "0,0,0.5,0,0.5,0 0,0.5,0,0,0,0.5", {}, [[1.5, 0.5], [0.5, 1]]),
        ("C", "GP", "0,0.5,0,0,0.5 0,0,0,1,0", {}, [[2.5, 3]]),
        ("C", "DS", "3.5 0.5", {"ploidy": 4}, [[3.5, 0.5]]),
    ],
)
def test_vcf_alleles_ploidies_and_dosages(tmp_path, alts, keys, calls, options, expected, messages):
    genotypes = vcf_of(tmp_path, (alts, "PASS", keys, calls), **options)
    assert genotypes.variants["A1"].to_list() == alts.split(",")
    assert_allclose(unpacked(genotypes), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("keys", "calls", "message"),
    [("DS", "3.5 1", "--ploidy"), ("GP", "0,30,90 1,0,0", "sum to 1"), ("DS", "1 x", "s01")],
)
def test_vcf_dosages_that_cannot_be(tmp_path, keys, calls, message):
    with pytest.raises(InputError, match=f"line 4: .*{message}"):
        vcf_of(tmp_path, ("C", ".", keys, calls))


def test_sites_that_fail_their_filter_are_counted_or_dropped(tmp_path, messages):
    vcf_of(tmp_path, *(("C", passed, "GT", "0/0 0/1 1/1") for passed in ("PASS", "q10", ".")))
    inputs = "qc", "--vcf", tmp_path / "few.vcf", "--out", "-"
    assert "Kept 1 SNP whose FILTER is not PASS" in gwastool(*inputs).stderr
    assert table(gwastool(*inputs, "--var-filter").stdout.encode())["REMOVED_BY"].to_list() == [
        None,
        "var-filter",
        None,
    ]


@needs_plink2
def test_dosages_and_several_alleles_agree_with_plink2(tmp_path, messages):
    values = np.random.default_rng(0).uniform(0, 2, PANEL.copies.shape).round(3) + 0 * PANEL.copies
    rows = PANEL.vcf_rows(keys="DS")
    for row, own in zip(rows[3:], values, strict=True):
        row[9:] = numbers(own, missing=".")
    rows.insert(2, ['##FORMAT=<ID=DS,Number=A,Type=Float,Description="Dosage">'])
    path, theirs = saved(tmp_path, "ds.vcf", rows), tmp_path / "theirs"
    plink2("--vcf", path, "dosage=DS", "--make-pgen", "--out", theirs)
    plink2("--pfile", theirs, "--export", "bcf", "vcf-dosage=DS-force", "--out", theirs)
    assert_allclose(unpacked(read(pfile=str(theirs))), values, atol=1e-4)
    assert_allclose(unpacked(read(bcf=f"{theirs}.bcf", dosage=True)), values, atol=1e-4)
    gwastool("qc", "--vcf", path, "--out", tmp_path / "ours")
    plink2("--pfile", tmp_path / "ours", "--export", "A-transpose", "--out", tmp_path / "back")
    assert_allclose(2 - table(tmp_path / "back.traw")[:, 6:].to_numpy(), values, atol=6e-4)
    split = vcf_of(
        tmp_path,
        ("C", ".", "GT", "0/1 0/0 1/1"),
        ("C,G,T", ".", "GT", "1/3 2/2 ./."),
        ("C", ".", "GT", "0/0 0/0 0/1"),
    )
    plink2("--vcf", tmp_path / "few.vcf", "--make-pgen", "--out", theirs)
    assert_array_equal(unpacked(read(pfile=str(theirs))), unpacked(split))


def test_several_files_are_joined_by_sample(tmp_path, messages):
    first, second = (
        Panel(PANEL.copies[:14], PANEL.sites[:14], PANEL.ids),
        Panel(PANEL.copies[14:, 2:].copy(), PANEL.sites[14:], PANEL.ids[2:]),
    )
    prefixes = [first.write_plink(tmp_path / "a"), second.write_plink(tmp_path / "b")]
    expected = PANEL.copies.copy()
    expected[14:, :2] = np.nan
    assert_array_equal(unpacked(api.read_genotypes(sorted(tmp_path.iterdir()))), expected)
    assert "lacks 2 samples" in messages.text
    with pytest.raises(InputError, match="both hold SNP snp0"):
        read(bfile=[prefixes[0], PANEL.write_plink(tmp_path / "c")])
    with pytest.raises(InputError, match="no sample in common"):
        read(
            bfile=[
                prefixes[1],
                Panel(first.copies[:, :2].copy(), first.sites, PANEL.ids[:2]).write_plink(tmp_path / "d"),
            ]
        )


@needs_plink2
def test_a_file_given_to_the_wrong_option_gets_the_right_one_named(tmp_path, messages):
    given = {"bfile": PANEL.write_plink(tmp_path / "own") + ".bed"}
    for write in (
        formats.vcf,
        formats.hapmap,
        formats.rrblup,
        formats.plink_ped,
        formats.plink_pgen,
        formats.plink_bcf,
    ):
        (folder := tmp_path / write.__name__).mkdir()
        options = write(PANEL, folder)
        given[next(iter(options))] = str(genotype_files(GenotypeSource.from_options(options))[0])
    for right, path in given.items():
        for wrong in given.keys() - {right} - ({"geno_table"} if right in ("vcf", "hapmap") else set()):
            with pytest.raises(InputError, match=f"Give it to --{right.replace('_', '-')},"):
                read(**{wrong: path})
        assert len(api.read_genotypes(Path(path)).variants) == 40


@pytest.fixture(scope="module")
def in_centimorgans(study, tmp_path_factory):
    """The study with a marker every 0.25 cM, and no place for some."""
    folder, (panel, inputs, _) = tmp_path_factory.mktemp("cm"), study
    options = formats.gapit(panel, folder)
    rows = [
        [snp, chromosome, "NA" if 255 < at < 265 else at % 100 / 4]
        for at, (chromosome, snp, *_) in enumerate(panel.sites)
    ]
    saved(folder, "map.txt", [["marker", "LG", "position"], *rows])
    return folder, [*as_flags(options), *inputs[:2]]


def test_a_map_in_centimorgans_is_analysed_drawn_and_scored(in_centimorgans):
    folder, inputs = in_centimorgans
    done = gwastool("mblasso", *inputs, "--plot", "--out", folder / "run")
    assert "positions in cM" in done.stderr and "9 SNPs without a position" in done.stderr
    calls = table(folder / "run.qtn.tsv")
    assert calls["SNP", "CHR", "BP", "CS_START"].rows() == [
        ("snp260", 0, None, None),
        ("snp40", 1, 10, 10),
        ("snp170", 2, 17.5, 17.5),
    ]
    assert "17.5 cM" in (folder / "run.report.html").read_text()
    assert (
        "needs positions in base pairs"
        in gwastool("lmm", *inputs, "--genes", inputs[-1], "--out", "-", status=1).stderr
    )
    saved(folder, "qtn.tsv", [["SNP", "H2"], ["snp40", 0.1], ["snp260", 0.1], ["snp110", 0.1]])
    gwastool("simulate", *inputs[:4], "--qtn", folder / "qtn.tsv", "--out", folder / "sim")
    truth = table(folder / "sim.truth.tsv").with_columns(TRAIT=pl.lit("y"))
    truth.write_csv(folder / "truth.tsv", separator="\t", null_value="NA")
    scores = gwastool(
        "evaluate", "--truth", folder / "truth.tsv", "--results", folder / "run", *inputs[:4], "--out", "-"
    )
    power = table(scores.stdout.encode()).filter(METRIC="POWER")
    assert power["QTN", "VALUE"].rows()[1:] == [("snp40", 1), ("snp260", 1), ("snp110", 0)]


def test_qc_keeps_centimorgans(in_centimorgans, messages):
    folder, inputs = in_centimorgans
    gwastool("qc", *inputs[:4], "--out", folder / "qc")
    before, after = api.read_genotypes(inputs[1], map=inputs[3]), api.read_genotypes(folder / "qc")
    assert after.unit == "cM" and after.variants.equals(before.variants)
    assert (
        "number of SNPs"
        in gwastool("qc", *inputs[:4], "--indep-pairwise", "5kb", 1, 0.5, "--out", "-", status=1).stderr
    )


def test_small_whole_positions_need_their_unit(tmp_path, messages):
    options = formats.rrblup(
        Panel(PANEL.copies, [(*site[:2], site[2] // 1000, *site[3:]) for site in PANEL.sites], PANEL.ids),
        tmp_path,
    )
    with pytest.raises(InputError, match="--map-unit"):
        read(**options)
    assert [read(**options, map_unit=unit).unit for unit in ("bp", "cm")] == ["bp", "cM"]


def test_snps_without_a_position_are_not_one_locus(study, tmp_path):
    panel, inputs, expected = study
    gwastool(
        "mblasso",
        *as_flags(formats.gapit(panel, tmp_path))[:2],
        *inputs[:2],
        "--plot",
        "--out",
        tmp_path / "run",
    )
    calls = table(tmp_path / "run.qtn.tsv")
    assert calls["SNP"].equals(expected["SNP"]) and calls["REGION_START"].is_null().all()


def test_drops_runs_from_its_files_as_they_are(validation_data):
    drops = validation_data / "panels/drops"
    genotypes = api.read_genotypes(drops / "dropsMarkers.csv.gz", map=drops / "dropsMap.csv.gz")
    markers = pl.read_csv(drops / "dropsMarkers.csv.gz", infer_schema=False)
    assert_array_equal(unpacked(genotypes), markers[:, 1:].to_numpy().astype(float).T)
    assert genotypes.samples["IID"].equals(markers["Ind"]) and genotypes.variants["BP"].min() > 0
