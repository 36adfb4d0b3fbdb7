"""Traits, covariates, ID lists and kinships, as users bring them."""

import gzip
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from helpers import load_cohort
from numpy.testing import assert_allclose, assert_array_equal
from panels import Panel, lines_of, log_messages, needs_plink2, plink2

from gwastool.errors import InputError
from gwastool.io.text import read_table

N = 12
IDS = [f"s{sample:02}" for sample in range(N)]
VALUES = np.random.default_rng(3).normal([[1500], [0]], [[400], [1]], (2, N)).round(2)
HEADER = ["id", "yield", "height"]
BODY = [[name, *values] for name, values in zip(IDS, VALUES.T.tolist(), strict=True)]
CLEAN = lines_of([HEADER, *BODY])


messages = pytest.fixture(log_messages)


@pytest.fixture
def panel():
    return Panel.random(N)


@pytest.fixture
def load(panel, tmp_path, messages):
    """Loads the panel with files of the given contents."""

    def load_files(pheno=CLEAN, **options):
        options["pheno"] = pheno
        for name in {"pheno", "covar", "kinship", "keep", "remove"} & options.keys():
            content = lines_of(options[name]) if isinstance(options[name], list) else options[name]
            if isinstance(content, str | bytes):
                options[name] = tmp_path / name
                options[name].write_bytes(content.encode() if isinstance(content, str) else content)
            options[name] = options[name] and str(options[name])
        return load_cohort(bfile=panel.write_plink(tmp_path / "panel"), **options)

    return load_files


def with_cell(row, column, cell):
    body = [list(cells) for cells in BODY]
    body[row][column] = cell
    return [HEADER, *body]


def spelled(spell, separator="\t"):
    return lines_of([HEADER, *([name, *map(spell, values)] for name, *values in BODY)], separator)


SAVED = {
    "spaces": CLEAN.replace("\t", " "),
    "aligned": "".join(f"{a:>6} {b:>10}   {c}\n" for a, b, c in [HEADER, *BODY]),
    "tabs and spaces": lines_of([HEADER], " ") + lines_of(BODY[:3], " ") + lines_of(BODY[3:]),
    "commas": CLEAN.replace("\t", ","),
    "commas and spaces": CLEAN.replace("\t", ", "),
    "semicolons": CLEAN.replace("\t", ";").replace(".", ","),
    "tabs with decimal commas": CLEAN.replace(".", ","),
    "spaces with decimal commas": CLEAN.replace(".", ",").replace("\t", " "),
    "quoted decimal commas": spelled(lambda value: f'"{value}"'.replace(".", ","), ","),
    "a mark for each column": lines_of(
        [HEADER, *([a, str(b).replace(".", ","), f"{c:.3f}"] for a, b, c in BODY)], ";"
    ),
    "line breaks in cells": lines_of(
        [['"plant\nname"', *HEADER[1:], "note"], *([*row, '"5"" tall,\nlate"'] for row in BODY)], ","
    ),
    "quotes": lines_of([[f'"{cell}"' for cell in row] for row in [HEADER, *BODY]], ","),
    "digit groups": spelled(lambda value: f'"{value:,}"', ","),
    "European digit groups": spelled(lambda value: f"{value:,}".translate(str.maketrans(",.", ".,")), ";"),
    "spaced digit groups": spelled(lambda value: f"{value:,}".replace(",", "\xa0").replace(".", ","), ";"),
    "exponents": spelled(lambda value: f"{value:+.8E}"),
    "minus sign": CLEAN.replace("-", "\u2212"),
    "BOM and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n\t\t\n"),
    "trailing tabs": CLEAN.replace("\n", "\t\t\n"),
    "title": "Field trial of 2021\n\n" + CLEAN,
    "padded title": "Trial 7,,\nSown in May, cut in June,\n" + CLEAN.replace("\t", ","),
    "title over spaces": "Second field trial\nSown by hand in 2021\n" + CLEAN.replace("\t", " "),
    "comments": "# made by a script\n" + CLEAN + "# the end\n",
    "units": lines_of([HEADER, ["", "kg", "m"], *BODY]),
    "footer": CLEAN + "Mean\t1500\t0\nAll plots were weighed twice.\n",
    "other order, extra samples": lines_of([HEADER, ["other", 1, 2], *BODY[::-1]]),
    "FID IID": lines_of([["FID", "IID", *HEADER[1:]], *([row[0], *row] for row in BODY)]),
    "FID all 0": lines_of([["#FID", "IID", *HEADER[1:]], *([0, *row] for row in BODY)]),
    "IDs second": lines_of([["plot", "Code", *HEADER[1:]], *([f"p{row[0]}", *row] for row in BODY)]),
    "IDs last": lines_of([[*HEADER[1:], "who"], *([*row[1:], row[0]] for row in BODY)]),
    "R row names": lines_of([HEADER[1:], *BODY], " "),
    "R row numbers": lines_of([['""', *HEADER], *([f'"{i + 1}"', *row] for i, row in enumerate(BODY))], ","),
    "TASSEL": "<Data>\n" + CLEAN.replace("id", "<Trait>", 1),
    "no IDs": lines_of(row[1:] for row in [HEADER, *BODY]),
    **{name: CLEAN.replace("id", name, 1) for name in ("#IID", "<Phenotype>", "TAXA", "my plants", "")},
}


@pytest.mark.parametrize("form", SAVED)
def test_same_traits_however_saved(load, form):
    cohort = load(SAVED[form])
    assert cohort.trait_names == HEADER[1:]
    assert_array_equal(cohort.traits, VALUES)


@pytest.mark.parametrize(
    "rows", [BODY, [[0, *row] for row in BODY], [[row[0], *row] for row in BODY], [row[1:] for row in BODY]]
)
def test_no_header(load, rows):
    cohort = load(rows)
    assert cohort.trait_names == ["PHENO1", "PHENO2"]
    assert_array_equal(cohort.traits, VALUES)


def test_no_ids_needs_the_exact_row_count(load, messages):
    column = [["NA"], *([value] for value in VALUES[0, 1:])]
    assert_array_equal(load(column).traits[0], [np.nan, *VALUES[0, 1:]])
    assert "order of the genotypes" in messages.text
    with pytest.raises(InputError, match="11 rows for 12 samples"):
        load(column[1:])


@pytest.mark.parametrize("header", [[], [HEADER], [["who", *HEADER[1:]]]])
@pytest.mark.parametrize("first", ["x0", "100"])
def test_no_id_in_common(load, header, first):
    rows = [[f"{first[:-1]}{index}", *row[1:]] for index, row in enumerate(BODY)]
    with pytest.raises(InputError, match=rf"(?s)no sample ID in common.*It has {first}.*have s00, s01"):
        load(header + rows)


def test_ids_stay_text(load, panel):
    panel.ids = ["007", "7", "1e5", "100000", "NA", "33-16", "Mo_17", "A#1", "#2", "7.0", "id", "B_73"]
    rows = [[name.replace("B_", "B "), *row[1:]] for name, row in zip(panel.ids, BODY, strict=True)]
    assert_array_equal(load([["line", *HEADER[1:]], *rows[::-1]]).traits, VALUES)


def test_numbers_that_equal_numeric_ids_are_not_ids(load, panel):
    panel.ids = [str(number) for number in range(1, N + 1)]
    rows = [[name, *row[1:]] for name, row in zip(panel.ids, BODY, strict=True)]
    cohort = load([HEADER, *rows[::-1]], covar=[[1, 1 + sample % 2] for sample in range(N)])
    assert_array_equal(cohort.traits, VALUES)
    assert_array_equal(cohort.covariates, [[1] * N, [1, 2] * (N // 2)])


def test_repeated_iids_are_told_apart_by_fid(load, panel):
    panel.families, panel.ids = list("AAAABBBBCCCC"), list("123412341234")
    rows = [[*ids, *row[1:]] for *ids, row in zip(panel.families, panel.ids, BODY, strict=True)]
    assert_array_equal(load(rows[::-1]).traits, VALUES)
    with pytest.raises(InputError, match="Give both FID and IID"):
        load([HEADER, *(row[1:] for row in rows[:4])])


def test_id_column_settles_a_tie(load):
    rows = [["mother", "self", "y"], *zip(IDS[::-1], IDS, VALUES[0], strict=True)]
    with pytest.raises(InputError, match=r"'mother' and 'self' both match.*--id-column"):
        load(rows)
    assert_array_equal(load(rows, id_column=("SELF",)).traits, VALUES[:1])
    with pytest.raises(InputError, match="Did you mean 'self'"):
        load(rows, id_column=("slef",))


def test_absent_samples_are_missing_and_counted(load, messages):
    cohort = load([HEADER, *BODY[2:], ["other", 1, 2]])
    assert_array_equal(cohort.traits, np.where(np.arange(N) < 2, np.nan, VALUES))
    assert "10 of 12 samples" in messages.text
    assert "1 row without genotypes" in messages.text


def test_repeated_sample(load):
    rows = [HEADER, *BODY, ["s03", 100, "NA"]]
    with pytest.raises(InputError, match=r"line 14: sample s03 is also on line 5.*--duplicates mean"):
        load(rows)
    assert_allclose(load(rows, duplicates="mean").traits[:, 3], [(VALUES[0, 3] + 100) / 2, VALUES[1, 3]])


@pytest.mark.parametrize("code", ["NA", "nan", "N/A", "#N/A", ".", "", "-9", "-999", "-9.0"])
@pytest.mark.parametrize(("row", "column"), [(0, 1), (5, 1), (11, 2)])
def test_missing_for_one_trait_alone(load, code, row, column):
    expected = VALUES.copy()
    expected[column - 1, row] = np.nan
    assert_array_equal(load(with_cell(row, column, code)).traits, expected)


def test_short_rows(load):
    rows = with_cell(4, 2, "")
    with pytest.raises(InputError, match="line 6: 2 cells where 3"):
        load(lines_of(rows).replace("\t\n", "\n"))
    rows[8][2] = ""
    traits = load(lines_of(rows).replace("\t\n", "\n")).traits
    assert_array_equal(traits, [VALUES[0], np.where(np.isin(np.arange(N), [4, 7]), np.nan, VALUES[1])])


def test_minus_nine_among_values_of_its_size(load):
    rows = with_cell(2, 2, -9)
    rows[5][2] = -8.2
    with pytest.raises(InputError, match=r"(?s)line 4, column height: -9 could mean missing.*--missing"):
        load(rows)
    assert load(rows, missing=("NA",)).traits[1, 2] == -9
    assert np.isnan(load(rows, missing=("-9",)).traits[1, 2])


def test_comma_that_could_be_decimal_or_thousands(load):
    rows = [["id", "y"], *([name, f"1,{100 + sample}"] for sample, name in enumerate(IDS))]
    with pytest.raises(InputError, match=r"line 2, column y: '1,100' could be 1\.100 or 1100"):
        load(rows)
    assert load([*rows[:-1], [IDS[-1], "0,5"]]).traits[0, 0] == 1.1
    assert load([*rows[:-1], [IDS[-1], "0.5"]]).traits[0, 0] == 1100


def test_point_that_could_be_decimal_or_thousands(load):
    rows = [["id", "a", "b", "count"], *([name, "0,5", "0,25", "1.202"] for name in IDS)]
    assert load(rows).traits[:, 0].tolist() == [0.5, 0.25, 1202]
    with pytest.raises(InputError, match=r"column count: '1\.202' could be 1\.202 or 1202"):
        load(lines_of(rows).replace("0,25", "0.25"))


def test_zero_is_a_class_in_a_trait_file(load, messages):
    rows = [["id", "sick"], *zip(IDS, [0, 1, 2] * 4, strict=True)]
    assert_array_equal(load(rows).traits[0], [0, 1, 2] * 4)
    assert "4 of 0, 4 of 1, 4 of 2" in messages.text
    assert "--missing 'sick=0'" in messages.text
    assert_array_equal(load(rows, missing=("0",)).traits[0], [np.nan, 1, 2] * 4)


def test_traits_of_the_fam(load, panel, monkeypatch):
    with pytest.raises(InputError, match=r"holds no trait values.*--pheno"):
        load(None)
    traits = zip(panel.fam_rows(), [0, 1, 2, -9] * 3, [0, 1, 1, -9] * 3, strict=True)
    rows = [[*row[:5], first, second] for row, first, second in traits]
    monkeypatch.setattr(panel, "fam_rows", lambda: rows)
    assert_array_equal(load(None).traits, [[np.nan, 1, 2, np.nan] * 3, [0, 1, 1, np.nan] * 3])
    assert load(None, mpheno=2).trait_names == ["PHENO2"]


def test_tassel_column_types(load):
    rows = [["<Phenotype>"], ["taxa", "factor", "data", "covariate"], ["Taxa", "block", "yield", "Q1"]]
    rows += [[name, 1 + sample % 3, *values] for sample, (name, *values) in enumerate(BODY)]
    cohort = load(rows, covar=rows)
    assert cohort.trait_names == ["yield"]
    assert cohort.covariate_names == ["Q1", "block=2", "block=3"]
    assert_array_equal(cohort.covariates, [VALUES[1], [0, 1, 0] * 4, [0, 0, 1] * 4])


@pytest.mark.parametrize("cell", ["dead", "inf", "1_0", "1.2.3", "<0.1"])
@pytest.mark.parametrize("row", [0, 7])
def test_stray_word(load, cell, row):
    with pytest.raises(InputError, match=f"line {row + 2}, column height: '{cell}' is not a finite number"):
        load(with_cell(row, 2, cell))
    assert_array_equal(load(with_cell(row, 2, cell), pheno_name=("yield",)).traits, VALUES[:1])


def test_log_transform(load):
    options = {"transform": "log", "pheno_name": ("yield",)}
    assert_allclose(load(**options).traits, np.log(VALUES[:1]))
    with pytest.raises(InputError, match="line 5, column yield: 0 has no log"):
        load(with_cell(3, 1, 0), **options)
    assert load(with_cell(3, 1, 0), remove="s03\n", **options).traits.shape == (1, N - 1)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_trait_names_are_kept(load, encoding):
    text = lines_of([["id", "Größe (cm)", "Na/K - root, dry"], *BODY]).encode(encoding)
    assert load(text).trait_names == ["Größe (cm)", "Na/K - root, dry"]
    assert_array_equal(load(text, pheno_name=("Na/K - root", "dry")).traits, VALUES[1:])


def test_years_as_trait_names(load):
    for name in ("Line", "plant"):
        cohort = load([[name, 2019, 2020], *BODY])
        assert cohort.trait_names == ["2019", "2020"]
        assert_array_equal(cohort.traits, VALUES)


def test_choosing_traits(load):
    assert_array_equal(load(mpheno=2).traits, VALUES[1:])
    with pytest.raises(InputError, match="only 2 traits"):
        load(mpheno=3)
    with pytest.raises(InputError, match="Did you mean 'height'"):
        load(pheno_name=("hieght",))
    with pytest.raises(InputError, match="Did you mean 'yield'"):
        load(covar=CLEAN, covar_name=("yeild",))
    with pytest.raises(InputError, match="two columns named y"):
        load([["id", "y", "y"], *BODY])


def test_text_covariate_and_dropped_samples(load, messages):
    sites = ["north", "South", "west", "NA", "south.", "north"] * 2
    cohort = load(covar=[["id", "site"], *list(zip(IDS, sites, strict=True))[1:]])
    assert cohort.samples.tolist() == [1, 2, 4, 5, 6, 7, 8, 10, 11]
    assert cohort.covariate_names == ["site=South", "site=west"]
    assert_array_equal(cohort.covariates, [[1, 0, 1, 0, 0, 1, 0, 1, 0], [0, 1, 0, 0, 0, 0, 1, 0, 0]])
    assert_array_equal(cohort.traits, VALUES[:, cohort.samples])
    assert "1 sample absent from" in messages.text
    assert "2 samples with a gap" in messages.text


def test_workbook_is_named_as_such(load):
    with pytest.raises(InputError, match=r"workbook.*CSV"):
        load(b"PK\x03\x04" + bytes(100))


def test_many_traits_cost_little_more_than_their_array(load, panel, tmp_path):
    vars(panel).update(vars(Panel.random(200, 4)))
    values = np.random.default_rng(1).integers(1, 10**6, (200, 8000))
    rows = [[name, *row] for name, row in zip(panel.ids, values.tolist(), strict=True)]
    (path := tmp_path / "wide").write_text(lines_of([["id", *(f"t{i}" for i in range(8000))], *rows]))
    tracemalloc.start()
    try:
        cohort = load(path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_array_equal(cohort.traits, values.T)
    assert peak < 3 * cohort.traits.nbytes  # as strings, the cells alone take eight times the array


@pytest.mark.parametrize(
    "text",
    [
        "s01\ns05\ns07\n",
        "s01 s05 s07",
        "s01,s05,s07\n",
        "s01 s01\ns05 s05\ns07 s07\nother other\n",
        "#FID\tIID\n0\ts07\n0\ts05\n0\ts01\n0\ts01\n",
        'Lines to use\n"Line","note"\r\n"s01","tall"\r\n"s05",""\r\n"s07","late"\r\n',
        "other\ns01\ns05\ns07\n",
    ],
)
def test_sample_lists(load, text):
    assert load(keep=text).samples.tolist() == [1, 5, 7]
    assert load(remove=text).samples.tolist() == [0, 2, 3, 4, 6, 8, 9, 10, 11]


def test_sample_lists_that_match_nothing(load):
    assert len(load(remove="").samples) == len(load(remove="other\n").samples) == N
    with pytest.raises(InputError, match="no sample ID in common"):
        load(keep="other\n")


KINSHIP = np.cov(np.random.default_rng(2).normal(size=(N, 40))).round(5)
ORDER = np.random.default_rng(2).permutation(N)


def kinship_forms(ids):
    names, rows = [ids[sample] for sample in ORDER], KINSHIP[np.ix_(ORDER, ORDER)].tolist()
    labelled = [[name, *row] for name, row in zip(names, rows, strict=True)]
    return {
        "GEMMA": lines_of(KINSHIP),
        "GAPIT": lines_of(labelled, ","),
        "TASSEL": lines_of([["##Matrix_Type=IBS"], [N], *labelled]),
        "R table": lines_of([names, *labelled], " "),
        "R csv2": lines_of([['""', *names], *labelled], ";").replace(".", ","),
        "header alone": lines_of([names, *rows]),
        "ours": lines_of([["FID", "IID", *names], *([0, *row] for row in labelled)]),
        "other column order": lines_of([["id", *ids], *([ids[row], *KINSHIP[row]] for row in ORDER)]),
        "triangle": lines_of(row[: index + 2] for index, row in enumerate(labelled)),
    }


@pytest.mark.parametrize("ids", [IDS, [str(number) for number in range(1, N + 1)]], ids=["text", "numbers"])
@pytest.mark.parametrize("form", kinship_forms(IDS))
def test_text_kinship(load, panel, form, ids):
    panel.ids = ids
    cohort = load([row[1:] for row in BODY], kinship=kinship_forms(ids)[form], remove=ids[0])
    assert_array_equal(cohort.kinship, KINSHIP[1:, 1:])


@pytest.mark.parametrize("name", ["k", "k.grm", "k.grm.bin", "k.grm.id", "k.grm.gz"])
def test_gcta_kinship(load, tmp_path, name, messages):
    order = ORDER[ORDER != 4]
    matrix, (rows, columns) = KINSHIP[np.ix_(order, order)], np.tril_indices(N - 1)
    (tmp_path / "k.grm.id").write_text(lines_of([IDS[sample]] * 2 for sample in order))
    if name.endswith("gz"):
        pairs = zip(rows + 1, columns + 1, [40] * len(rows), matrix[rows, columns], strict=True)
        (tmp_path / name).write_bytes(gzip.compress(lines_of(pairs).encode()))
    else:
        matrix[rows, columns].astype("<f4").tofile(tmp_path / "k.grm.bin")
    cohort = load(kinship=tmp_path / name)
    assert cohort.samples.tolist() == sorted(order)
    assert_allclose(cohort.kinship, KINSHIP[np.ix_(cohort.samples, cohort.samples)], rtol=1e-6)
    assert "Dropped 1 sample absent from" in messages.text


@needs_plink2
@pytest.mark.parametrize(
    "making",
    ["--make-grm-bin", "--make-grm-list", *(f"--make-rel {how}" for how in ("", "square", "square0", "bin"))],
)
def test_kinship_from_plink2(load, panel, tmp_path, making):
    vars(panel).update(vars(Panel.random(60, 80, missing=0)))
    plink2("--bfile", panel.write_plink(tmp_path / "panel"), *making.split(), "--out", tmp_path / "k")
    frequency = panel.copies.mean(axis=1, keepdims=True) / 2
    standard = (panel.copies - 2 * frequency) / np.sqrt(2 * frequency * (1 - frequency))
    assert_allclose(load(kinship=tmp_path / "k").kinship, standard.T @ standard / 80, atol=1e-5)


def test_bad_kinship(load):
    rows = KINSHIP.tolist()
    with pytest.raises(InputError, match="11 rows without IDs, but the genotypes have 12"):
        load(kinship=lines_of(KINSHIP[1:, 1:]))
    with pytest.raises(InputError, match="not a square"):
        load(kinship=lines_of(KINSHIP[5:]))
    for cell, message in [
        (0.9, "not symmetric for s02 and s06"),
        ("NA", "no value for s02"),
        ("x", "line 3"),
    ]:
        rows[2][6] = cell
        with pytest.raises(InputError, match=message):
            load(kinship=rows)


def test_headed_table(tmp_path):
    (path := tmp_path / "qtn").write_text("Causes, as published\n\nsnp;Beta;note\n007;1,5;NA\nrs2;NA;x\n")
    table = read_table(path, ["SNP"], ["BETA", "H2"])
    assert table.frame.to_dict(as_series=False) == {
        "SNP": ["007", "rs2"],
        "BETA": [1.5, None],
        "NOTE": ["NA", "x"],
    }
    assert table.lines == [4, 5]
    with pytest.raises(InputError, match="line 5: in column NOTE, 'x'"):
        read_table(path, ["SNP"], ["NOTE"])
    with pytest.raises(InputError, match="no column CHR"):
        read_table(path, ["SNP", "CHR"])


def load_real(folder, genotypes, duplicates="error", **files):
    return load_cohort(
        duplicates=duplicates, **{key: str(folder / name) for key, name in (genotypes | files).items()}
    )


def cells_by_id(path, separator=None, column=0):
    rows = [line.split(separator) for line in Path(path).read_text().splitlines()]
    return {row[column]: row[column + 1 :] for row in rows if len(row) > 1}


def test_maize_files_as_they_are(validation_data):
    folder, hapmap = validation_data / "panels/maize", {"hapmap": "mdp_genotype.hmp.txt"}
    files = {"pheno": "mdp_traits.txt", "covar": "mdp_population_structure.txt", "kinship": "mdp_kinship.txt"}
    cohort = load_real(folder, hapmap, **files)
    traits, q, kinship = (cells_by_id(folder / name) for name in files.values())
    ids = cohort.genotypes.samples["IID"].gather(cohort.samples).to_list()
    assert set(ids) == set(cohort.genotypes.samples["IID"]) & q.keys() & kinship.keys()
    expected = np.array([traits.get(name, [-999] * 3) for name in ids], float).T
    assert_array_equal(cohort.traits, np.where(expected == -999, np.nan, expected))
    assert_array_equal(cohort.covariates.T, np.array([q[name] for name in ids], float))
    columns = [list(kinship).index(name) for name in ids]
    assert_allclose(cohort.kinship, np.array([kinship[name] for name in ids], float)[:, columns])
    by_location = load_real(folder, hapmap, pheno="mdp_phenotype.txt", duplicates="mean")
    assert by_location.trait_names == cohort.trait_names == ["EarHT", "dpoll", "EarDia"]


def test_rice_atwell_and_anolis_files_as_they_are(validation_data):
    folder = validation_data / "panels"
    rice = load_real(folder, {"bfile": "rice/rice"}, pheno="rice/44kPhenos.csv")
    cells = cells_by_id(folder / "rice/44kPhenos.csv", ",", 1)
    expected = [[cell.replace("NA", "nan") for cell in cells[name]] for name in rice.genotypes.samples["IID"]]
    assert_array_equal(rice.traits.T, np.array(expected, float))
    raw, tidy = (
        load_real(folder, {"bfile": "atwell/sim10k"}, pheno=f"atwell/{name}.tsv")
        for name in ("phenotype_published_raw", "atwell.pheno")
    )
    assert raw.traits.shape == (107, 199)
    assert_allclose(raw.traits, tidy.traits, rtol=1e-5)
    q = "anolis/anolis.3.Q"
    anolis = load_real(folder, {"vcf": "anolis/anolis.vcf.gz"}, pheno=q, covar=q)
    assert_array_equal(anolis.covariates.T, np.loadtxt(folder / q))


def test_r_row_names_before_the_ids(load):
    rows = [['"IID"', '"yield"', '"height"'], *([f'"{number + 1}"', *row] for number, row in enumerate(BODY))]
    assert_array_equal(load(rows).traits, VALUES)


@pytest.mark.parametrize("code", [-99, -9999])
def test_longer_missing_codes(load, code):
    assert np.isnan(load(with_cell(3, 2, code)).traits[1]).tolist() == [row == 3 for row in range(N)]


def test_percentages_on_one_scale_or_two(load):
    assert_array_equal(load([HEADER, *([*row[:2], f"{row[2]}%"] for row in BODY)]).traits, VALUES)
    with pytest.raises(InputError, match="line 5, column height: this number has a %"):
        load(with_cell(3, 2, "12.5%"))


@pytest.mark.parametrize("panel", [Panel.random(40)])
def test_measurements_that_are_mostly_one_word(load, panel):
    rows = [
        ["id", "low", "y"],
        *([name, at / 7 if at < 15 else "ND", at / 2] for at, name in enumerate(panel.ids)),
    ]
    for options in ({"mpheno": 1}, {"pheno_name": ("y",), "covar": rows}):
        with pytest.raises(InputError, match="line 17, column low: 'ND'"):
            load(rows, **options)
    assert_allclose(load(rows, missing=("ND",)).traits[0], [*np.arange(15) / 7, *[np.nan] * 25])
