"""Tables and options that could mislead, through the command. Each must give what the clean form gives."""

import shutil

import numpy as np
import polars as pl
import pytest
from conftest import DEMO, gwastool, table
from panels import lines_of

PHENO = f"{DEMO}.pheno.tsv"
TRAITS = table(PHENO)
IDS, T1, T2 = (TRAITS[name].to_list() for name in ("IID", "T1", "T2"))
QTNS = table(f"{DEMO}.truth.tsv").filter(TRAIT="T1")["SNP"].to_list()
NUMBERS = list(range(1, 301))
RANDOM = np.random.default_rng(11)
BLOCKS = RANDOM.integers(1, 7, 300)


@pytest.fixture
def here(tmp_path):
    class Folder:
        path, bfile = tmp_path, DEMO

        def file(self, name, *columns, separator="\t", above=()):
            """Each column is its cells, after its name if it has one."""
            (tmp_path / name).write_text(lines_of([*above, *zip(*columns, strict=True)], separator))
            return tmp_path / name

        def rename(self, ids=IDS, families=None, chromosomes=None):
            self.bfile = tmp_path / "panel"
            shutil.copy(f"{DEMO}.bed", tmp_path / "panel.bed")
            bim = pl.read_csv(f"{DEMO}.bim", separator="\t", has_header=False, infer_schema=False)
            bim = bim.with_columns(pl.first().replace(chromosomes or {}))
            bim.write_csv(tmp_path / "panel.bim", separator="\t", include_header=False)
            self.file("panel.fam", families or ids, ids, *[[0] * 300] * 3, [-9] * 300)

        def run(self, *options, command="mblasso", **expected):
            done = gwastool(
                command, "--bfile", self.bfile, "--out", tmp_path / "o", "--force", *options, **expected
            )
            done.table = lambda name: table(tmp_path / f"o.{name}.tsv")
            if command != "qc" and not expected:
                done.calls = done.table("qtn")["SNP", "N", "BETA", "LOG10P"].rows()
            return done

        def clean(self, values=T1, *options):
            """The calls for a trait in a file that leaves no doubt."""
            ids = pl.read_csv(f"{self.bfile}.fam", separator="\t", has_header=False, infer_schema=False)[:, 1]
            calls = self.run("--pheno", self.file("clean", ["IID", *ids], ["y", *values]), *options).calls
            assert calls
            return calls

        def kept(self, *options):
            done = self.run(*options, command="qc")
            return done.table("samples").filter(pl.col("REMOVED_BY").is_null())["IID"].to_list(), done.stderr

    return Folder()


def without(values, rows, code="NA"):
    return [code if row in rows else value for row, value in enumerate(values)]


def test_r_row_numbers_beside_numeric_ids(here):
    here.rename(NUMBERS)
    lines = [number for number in range(1, 321) if number not in (7, 60, 200)]
    values = [T1[line - 1] if line <= 300 else 10 for line in lines]
    rows = ['""', *(f'"{row}"' for row in range(1, 318))]
    done = here.run("--pheno", here.file("t.csv", rows, ['"Line"', *lines], ['"y"', *values], separator=","))
    assert "297 of 300 samples" in done.stderr and "in column Line" in done.stderr
    assert "passed over 1 column: 1 (row names)" in done.stderr
    assert done.calls == here.clean(without(T1, (6, 59, 199))) and len(done.calls) == 3


def test_r_row_numbers_in_a_list(here):
    here.rename(NUMBERS)
    keep = here.file("keep.csv", ['""', *range(1, 102)], ['"Line"', *range(201, 302)], separator=",")
    assert here.kept("--keep", keep)[0] == NUMBERS[200:]


def test_numeric_ids_under_an_unknown_name_stop_until_named(here):
    here.rename(NUMBERS)
    order = RANDOM.permutation(300)
    pheno = here.file("t", ["Sorte", *(order + 1)], ["y", *np.array(T1)[order]])
    assert f"--id-column {pheno}=COLUMN" in here.run("--pheno", pheno, status=1).stderr
    assert here.run("--pheno", pheno, "--id-column", f"{pheno}=Sorte").calls == here.clean()


def test_families_of_absent_samples_are_not_taken_for_samples(here):
    here.rename(without(NUMBERS, [44], 1045), [row // 30 + 1 for row in range(300)])
    kept, screen = here.kept("--remove", here.file("remove", [2, 5], [45, 999], separator=" "))
    assert len(kept) == 300 and "removes nobody" in screen


def test_gemma_traits_of_whole_numbers_beside_numeric_ids(here):
    here.rename(NUMBERS)
    counts = [round(3 * value + 60) for value in T1]
    done = here.run("--pheno", here.file("t", counts, T2), "--mpheno", 1)
    assert "in the order of the genotypes" in done.stderr and done.calls == here.clean(counts)


def test_ids_as_r_and_people_respell_them(here):
    here.rename([f"{row}-Ab" for row in NUMBERS])
    spellings = [(f"X{row}.Ab", f"{row}-AB", f"{row}-Ab")[row % 3] for row in NUMBERS]
    done = here.run("--pheno", here.file("t", ["Taxa", *spellings], ["y", *T1]))
    assert "matched 200 IDs in another spelling" in done.stderr and done.calls == here.clean()


def test_repeated_files_are_joined_and_repeated_names_add_up(here):
    ids, age, weight = ["IID", *IDS], ["age", *T2], ["weight", *TRAITS["T3"]]
    together = here.clean(T1, "--covar", here.file("both", ids, age, weight))
    apart = "--covar", here.file("a", ids, age), "--covar", here.file("b", ids, weight)
    assert here.clean(T1, *apart) == together != here.clean(T1, *apart[2:])
    assert here.clean(T1, *apart, "--covar-name", "age", "--covar-name", "weight") == together

    first, rest = (
        here.file("first", ids[:101], ["y", *T1[:100]]),
        here.file("rest", ids[:1] + ids[101:], ["y", *T1[100:]]),
    )
    done = here.run(
        "--pheno", first, "--pheno", rest, "--pheno", apart[1], "--pheno-name", "y", "--pheno-name", "age"
    )
    assert done.table("traits")["TRAIT", "N"].rows() == [("y", 300), ("age", 300)]
    clash = here.file("clash", ids, ["y", *T2])
    assert "both have a column y" in here.run("--pheno", first, "--pheno", clash, status=1).stderr

    lists = [word for name in IDS[:2] for word in ("--keep", here.file(name, [name]))]
    assert here.kept(*lists, "--chr", 1, "--chr", 3)[0] == IDS[:2]
    assert set(table(here.path / "o.variants.tsv").filter(pl.col("REMOVED_BY").is_null())["CHR"]) == {1, 3}


@pytest.mark.parametrize(
    ("command", "options", "complaint"),
    [
        ("mblasso", "--maf 0.05 --maf 0.1", "--maf is given twice, as 0.05 and 0.1"),
        ("lmm", "--kinship a --kinship b", "--kinship is given twice"),
        ("lmm", "--covar=", "--covar is empty"),
        ("lmm", "--pheno-name=,", "--pheno-name is empty"),
        ("lmm", "--factor block", "--factor has no effect without --covar"),
    ],
)
def test_options_that_would_be_ignored_are_wrong_usage(here, command, options, complaint):
    assert complaint in here.run(*options.split(), command=command, status=2).stderr


@pytest.mark.parametrize(
    ("command", "options", "complaint"),
    [
        ("lmm", "--gene-window 5", "--gene-window has no effect"),
        ("tslrf", "--select none --screen-size 9 --trees 2", "--screen-size has no effect"),
        ("crossval", "--method lmm --trees 9", "--trees has no effect"),
        ("qc", "--missing 0", "--missing has no effect"),
    ],
)
def test_tuning_that_has_no_effect_is_named(here, command, options, complaint):
    traits = ["--pheno", PHENO, "--mpheno", 1] * (command != "qc")
    assert complaint in here.run(*options.split(), *traits, "--quiet", command=command, status=0).stderr


def test_an_option_may_be_repeated_with_its_value(here):
    assert here.clean(T1, "--maf", 0.05, "--maf", "0.050")


def test_mat_pat_and_sid_are_pedigree_only_in_plinks_layout(here):
    columns = [[name, *values] for name, values in (("MAT", T1), ("SID", T2), ("PAT", T1[::-1]))]
    done = here.run("--pheno", here.file("t", ["Line", *IDS], *columns))
    assert done.table("traits")["TRAIT"].to_list() == ["MAT", "SID", "PAT"]
    covar = here.file("c", ["FID", *IDS], ["IID", *IDS], ["MAT", *T2])
    assert here.clean(T1, "--covar", covar) == here.clean(
        T1, "--covar", here.file("d", ["IID", *IDS], ["c", *T2])
    )
    psam = here.file("p", ["#IID", *IDS], ["PAT", *[0] * 300], ["MAT", *[0] * 300], ["y", *T1])
    done = here.run("--pheno", psam)
    assert done.table("traits")["TRAIT"].to_list() == ["y"] and "MAT (PLINK's pedigree)" in done.stderr


@pytest.mark.parametrize(
    ("option", "value"), [("--id-column", "Lien"), ("--missing", "Lien=0"), ("--factor", "Lien")]
)
def test_a_mistyped_column_is_an_error(here, option, value):
    covar = here.file("c", ["Line", *IDS], ["Linen", *T2])
    assert (
        f"'Lien' for {option}" in here.run("--pheno", PHENO, "--covar", covar, option, value, status=1).stderr
    )


@pytest.mark.parametrize("command", ["mblasso", "tslrf", "lmm"])
def test_extract_chooses_what_is_tested(here, command):
    done = here.run("--pheno", PHENO, "--mpheno", 1, "--extract", here.file("snps", QTNS), command=command)
    assert sorted(call[0] for call in done.calls) == sorted(QTNS)


def test_chr_leaves_kinship_components_and_ancestries_alone(here):
    options, columns = ("--pheno", PHENO, "--mpheno", 1, "--pcs", 1, "--ancestries", 2), ["BETA", "LOG10P"]
    whole = here.run(*options, command="lmm")
    scan, summary = whole.table("scan").filter(CHR=3), whole.table("traits")
    part = here.run(*options, "--chr", 3, command="lmm")
    np.testing.assert_allclose(part.table("scan")[columns], scan[columns], atol=1e-4)
    assert part.table("traits")["H2"].equals(summary["H2"]) and part.table("traits")["M"].item() == len(scan)
    assert part.table("traits")["LAMBDA_GC"].item() == pytest.approx(summary["LAMBDA_GC"].item(), abs=0.01)


@pytest.mark.parametrize(
    ("names", "asked", "kept"),
    [
        ({"5": "X"}, "2-23", "2 3 4 X"),
        ({"5": "23"}, "X", "23"),
        ({"4": "chrMT", "5": "chrX"}, "23-26", "chrMT chrX"),
        ({"4": "23", "5": "X"}, "3-23", "3 23"),
        ({"4": "23", "5": "29"}, "X", None),
    ],
)
def test_plinks_chromosome_codes(here, names, asked, kept):
    here.rename(chromosomes=names)
    if kept is None:
        assert "no such chromosome" in here.run("--chr", asked, command="qc", status=1).stderr
        return
    here.kept("--chr", asked)
    assert {line.split()[0] for line in (here.path / "o.bim").read_text().splitlines()} == set(kept.split())


BY_BLOCK = np.array(T1) + np.array([0, 9, -9, 8, -7, 5, -6])[BLOCKS]
WORDS = [f"B{block}" for block in BLOCKS]


def with_blocks(here, cells, *options, name="Block", values=BY_BLOCK, **layout):
    covar = here.file("c", [layout.pop("ids", "Line"), *IDS], [name, *cells], **layout)
    return here.clean(values, "--covar", covar, *options)


def test_whole_numbers_are_a_factor_where_that_fits_better(here):
    as_words = with_blocks(here, WORDS)
    assert with_blocks(here, BLOCKS) == as_words != with_blocks(here, BLOCKS, "--numeric", "block")
    linear = np.array(T1) + 2 * BLOCKS
    pheno = here.file("t", ["Line", *IDS], ["grouped", *BY_BLOCK], ["linear", *linear])
    done = here.run("--pheno", pheno, "--covar", here.file("c", ["Line", *IDS], ["Block", *BLOCKS]))
    assert done.table("traits")["FACTORS"].to_list() == ["Block", None] and "Block is a factor" in done.stderr
    assert with_blocks(here, BLOCKS, "--factor", "Block", values=linear) == with_blocks(
        here, WORDS, values=linear
    )


def test_factors_that_tassel_and_mrmlm_declare(here):
    as_words = with_blocks(here, WORDS, values=T1)
    assert with_blocks(here, BLOCKS, values=T1, ids="<Trait>", above=[["<Factor>"]]) == as_words
    assert (
        with_blocks(here, BLOCKS, values=T1, ids="<Trait>", above=[["<Covariate>"]], name="Cate_b")
        == as_words
    )
    assert with_blocks(here, BLOCKS, values=T1) != as_words


def test_levels_that_are_partly_numbers(here):
    mixed = [{5: "5a", 6: "5b"}.get(block, block) for block in BLOCKS]
    covar = here.file("m", ["Line", *IDS], ["Block", *mixed])
    assert "--factor 'Block'" in here.run("--pheno", PHENO, "--covar", covar, status=1).stderr
    assert with_blocks(here, mixed, "--factor", "Block") == with_blocks(here, WORDS)


@pytest.mark.parametrize(
    ("levels", "options"), [(["+", "-"], []), (["EU", "NA"], ["--missing", "Block="]), (["LOW", "NONE"], [])]
)
def test_levels_that_look_missing(here, levels, options):
    cells = [levels[block % 2] for block in BLOCKS]
    assert with_blocks(here, cells, *options) == with_blocks(here, ["ab"[block % 2] for block in BLOCKS])


def test_plinks_none_is_missing(here):
    gaps = range(0, 300, 10)
    covar = here.file("p", ["#FID", *IDS], ["IID", *IDS], ["Block", *without(WORDS, gaps, "NONE")])
    assert here.clean(BY_BLOCK, "--covar", covar) == with_blocks(here, without(WORDS, gaps))


@pytest.mark.parametrize("code", [-999.9, 999, "--"])
def test_missing_codes(here, code):
    gaps = range(1, 300, 10)
    done = here.run("--pheno", here.file("t", ["Line", *IDS], ["y", *without(T1, gaps, code)]))
    assert done.calls == here.clean(without(T1, gaps))
    assert code == "--" or f"read as missing: {code} (30 cells)" in done.stderr


def test_points_that_mark_thousands(here):
    values = [round(100 * value) + 700 for value in T1]
    pheno = here.file(
        "t", ["IID", *IDS], ["y", *(f"{value:,}".replace(",", ".") for value in values)], separator=";"
    )
    assert here.run("--pheno", pheno).calls == here.clean(values)


def test_one_column_with_decimal_commas(here):
    pheno = here.file("t", ["y", *(f"{value:.2f}".replace(".", ",") for value in T1)])
    assert here.run("--pheno", pheno).calls == here.clean([round(value, 2) for value in T1])


@pytest.mark.parametrize("units", [["", "(cm)", "(t/ha)"], ["unit", "cm", "t/ha"]])
def test_a_row_of_units(here, units):
    done = here.run("--pheno", here.file("t", IDS, T1, T2, above=[["Sorte", "height", "yield"], units]))
    assert done.table("traits")["TRAIT", "N"].rows() == [("height", 300), ("yield", 300)]
    assert "without genotypes" not in done.stderr


@pytest.mark.parametrize(("zero", "one"), [("no", "Yes"), ("R", "S"), ("control", "case"), ("-", "+")])
def test_two_words_are_a_trait_when_named(here, zero, one):
    cases = [int(value > 10) for value in T1]
    pheno = here.file("t", ["Line", *IDS], ["y", *without([(zero, one)[case] for case in cases], [3])])
    assert "--pheno-name 'y'" in here.run("--pheno", pheno, status=1).stderr
    done = here.run("--pheno", pheno, "--pheno-name", "y")
    assert f"{one} is 1" in done.stderr and done.calls == here.clean(without(cases, [3]))


def test_genes_whose_first_accent_comes_late(here):
    chromosome, position = QTNS[0].split("_")
    filler = "".join(f"2\t.\texon\t{at}\t{at + 5}\t.\t+\t.\tID=e{at}\n" for at in range(1, 70_000))
    gene = f"{chromosome}\t.\tgene\t{position}\t{position}\t.\t+\t.\tName=protéine\n"
    assert len(filler) > 1 << 21
    (genes := here.path / "genes.gff3").write_bytes((filler + gene).encode("cp1252"))
    assert "protéine" in here.run("--pheno", PHENO, "--genes", genes).table("qtn")["GENES"]


def test_genes_and_calls_on_x_under_plinks_number(here):
    here.rename(chromosomes={"5": "23"})
    position = next(snp for snp in QTNS if snp.startswith("5_")).split("_")[1]
    genes = here.file("genes.bed", ["chrX"], [int(position) - 9], [position], ["HERE"])
    assert "HERE" in here.run("--pheno", PHENO, "--mpheno", 1, "--genes", genes).table("qtn")["GENES"]
    truth = here.file("truth", ["TRAIT", "T1"], ["CHR", "X"], ["BP", position])
    scores = gwastool("evaluate", "--truth", truth, "--results", here.path / "o", "--out", "-").stdout
    assert table(scores.encode()).filter(QTN="all", METRIC="LOCUS_POWER")["VALUE"].item() == 1


def test_the_methods_paragraph_says_what_was_ranked(here):
    covariate = RANDOM.lognormal(size=300)
    columns = (
        ["adds", *(np.exp(np.array(T1) / 4) + 30 * covariate)],
        ["multiplies", *(np.exp(np.array(T1) / 4) * covariate)],
    )
    files = (
        "--pheno",
        here.file("t", ["Line", *IDS], *columns),
        "--covar",
        here.file("c", ["Line", *IDS], ["c", *covariate]),
    )
    for name, scale in (("adds", "ranked-residuals"), ("multiplies", "ranks")):
        assert here.run(*files, "--pheno-name", name).table("traits")["SCALE"].item() == scale
        gwastool("report", here.path / "o", "--max-traits", 0)
        page = (here.path / "o.report.html").read_text()
        assert "rank-normal scores of the trait" in page and ("residuals from" in page) == (name == "adds")
