"""A table's rows reach the right samples, and its columns the right roles, or the run stops."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from panels import lines_of, log_messages

from gwastool.errors import InputError
from gwastool.io.genotypes.dataset import with_fam_columns
from gwastool.io.tables.covariates import read_covariates
from gwastool.io.tables.reader import TableReader
from gwastool.io.tables.traits import read_traits
from gwastool.settings.inputs import TableOptions, TraitSource

messages = pytest.fixture(log_messages)


def reader_of(ids, families=None, **options):
    samples = with_fam_columns(pl.DataFrame({"FID": families or ids, "IID": ids}))
    return TableReader(samples, TableOptions(**options))


def traits_of(path, reader, **source):
    traits = read_traits(
        TraitSource(pheno=(str(path),), **source), reader, path, np.arange(len(reader.index))
    )
    reader.finish()
    return traits


def random_ids(random, n):
    kinds = {
        "counted": np.arange(1, n + 1),
        "counted, in another order": random.permutation(n) + 1,
        "with gaps": np.sort(random.choice(np.arange(1, n + n // 4), n, replace=False)),
        "sparse": random.choice(np.arange(1, 50 * n), n, replace=False),
        "by family": np.arange(n) // 20 * 100 + np.arange(n) % 20 + 101,
        "text": [f"L{number}" for number in range(n)],
        "mixed": [*range(1, n - 2), "B73", "Mo17", "W22"],
    }
    return list(map(str, kinds[random.choice(list(kinds))]))


def random_table(random, ids, families):
    """Columns as (name, cells), whether it has a header, and each genotyped sample's value."""
    n, layout = len(ids), random.choice(["IDs", "IDs", "IDs", "FID IID", "none"])
    rows = np.arange(n)
    if layout != "none":
        rows = random.permutation(n) if random.random() < 0.5 else rows
        rows = rows[random.random(n) < random.choice([1, 1, 0.9, 0.4])]
    values = random.normal(50, 5, n).round(3) + 0.0001
    columns = [("height", values[rows].tolist())]
    if layout == "IDs":
        name = random.choice(["Line", "Taxa", "ID", "IID", "Name", "Sorte", "accession_id", ""])
        columns.insert(random.integers(2) if name else 0, (name, [ids[row] for row in rows]))
    if layout == "FID IID":
        columns[:0] = [("FID", [families[row] for row in rows]), ("IID", [ids[row] for row in rows])]
    return columns, random.random() < 0.7, np.where(np.isin(np.arange(n), rows), values, np.nan)


def random_extra(random, count, has_ids):
    """In a table with no IDs, or nameless ones, nothing could tell numbers headed `ID` from IDs."""
    like_ids = ["id", "Entry"] * has_ids
    kinds = {
        "rows": (["", "row", "No", "X", "V1", "Obs", *like_ids], np.arange(count) + 1),
        "rows from 0": (["", "index", "Unnamed: 0"], np.arange(count)),
        "plots": (["plot", "Plot_ID", "Parzelle", *like_ids], random.permutation(count) + 1),
        "plots by block": (
            ["plot", "Parzelle"],
            random.permutation(np.arange(count) // 20 * 100 + np.arange(count) % 20 + 101),
        ),
        "score": (["score"], random.integers(1, 6, count)),
        "days": (["days"], random.normal(count / 2, count / 8, count).round().astype(int)),
        "seeds": (["seeds"], random.integers(1, 3 * count, count)),
    }
    names, cells = kinds[random.choice(list(kinds))]
    return random.choice(names), cells.tolist()


def write(path, columns, headed):
    names, cells = zip(*columns, strict=True)
    path.write_text(lines_of([names] * headed + list(zip(*cells, strict=True)), ","))
    return path


@pytest.mark.parametrize("seed", range(6))
def test_numbers_added_to_a_table_change_no_result_or_stop_the_run(tmp_path, seed):
    random, went_on, tried = np.random.default_rng(seed), 0, 120
    for _ in range(tried):
        ids = random_ids(random, int(random.integers(40, 130)))
        families = [ids, ["0"] * len(ids), [str(row // 10 + 1) for row in range(len(ids))]][
            random.integers(3)
        ]
        columns, headed, expected = random_table(random, ids, families)
        has_ids = len(columns) > 1 and bool(columns[0][0])
        for _ in range(random.integers(1, 3)):
            columns.insert(
                random.integers(len(columns) + 1), random_extra(random, len(columns[0][1]), has_ids)
            )
        path, reader = write(tmp_path / "table.csv", columns, headed), reader_of(ids, families)
        case = ids[:5], families[:5], path.read_text()[:200]
        try:
            traits = traits_of(path, reader)
            listed = reader.listed_samples(str(path), must_match=True)
        except InputError:
            continue
        went_on += 1
        assert any(np.array_equal(row, expected, equal_nan=True) for row in traits.values), case
        assert_array_equal(listed, np.flatnonzero(np.isfinite(expected)), str(case))
    assert went_on > tried / 3  # stopping every time would pass too


@pytest.mark.parametrize("name", ["", "plot", "Plot No", "Parzelle", "tag_id"])
def test_row_and_plot_numbers_are_no_covariate(tmp_path, name, messages):
    ids, numbers = [f"L{row}" for row in range(60)], np.random.default_rng(0).permutation(60) + 101
    path = write(tmp_path / "c", [(name, numbers), ("line", ids), ("age", np.arange(60) / 7)], True)

    def names(**source):
        found = read_covariates(TraitSource(covar=(str(path),), **source), reader_of(ids), np.arange(60))[0]
        return [covariate.name for covariate in found]

    if name == "Parzelle":
        with pytest.raises(InputError, match="--numeric 'Parzelle'"):
            names()
        assert names(numeric=(name,)) == [name, "age"]
    else:
        assert names() == ["age"] and "passed over 1 column" in messages.text


def test_mpheno_does_not_guess_whether_plot_numbers_count(tmp_path):
    ids, values = [f"L{row}" for row in range(60)], np.arange(60) / 7
    columns = [("line", ids), ("a", values), ("plot", range(101, 161)), ("b", -values)]
    path = write(tmp_path / "t", columns, True)
    assert traits_of(path, reader_of(ids), mpheno=1).names == ["a"]
    with pytest.raises(InputError, match=r"could count column plot.*--pheno-name"):
        traits_of(path, reader_of(ids), mpheno=2)


def test_a_choice_for_one_table_does_not_reach_another(tmp_path):
    ids = [str(number) for number in np.random.default_rng(0).choice(5000, 60, replace=False)]
    path = write(tmp_path / "t", [("", np.arange(60) / 7), ("", ids)], False)
    with pytest.raises(InputError, match=r"applies to every table, but the IDs of .* are in column 2"):
        traits_of(path, reader_of(ids, id_column=("1",)))
    with pytest.raises(InputError, match="other=1 applies to no table"):
        traits_of(path, reader_of(ids, id_column=("other=1",)))


@pytest.mark.parametrize(
    ("genotyped", "written", "matched"),
    [
        (["B73", "Mo17", "33-16", "4226"], ["b73", "MO17", "X33.16", "X4226"], 4),
        (["007", "012", "100"], ["7", "12", "100.0"], 3),
        (["100000", "Bär"], ["1e+05", "Ba\u0308r"], 2),
        (["X1", "X2", "a b"], ["1", "2", "A_B"], 3),
        (["ab", "AB", "cd"], ["Ab", "cd"], 1),
        (["ab", "cd"], ["Ab", "AB", "cd"], 1),
        (["1-23", "A+", "z"], ["12-3", "A-", "z"], 1),
    ],
)
def test_other_spellings_match_only_one_to_one(genotyped, written, matched):
    rows = reader_of(genotyped).index.match(written)
    assert (rows >= 0).sum() == matched
    assert matched < len(written) or rows.tolist() == list(range(matched))


def test_numbers_within_families_do_not_reach_another_family():
    index = reader_of(["1", "2", "1", "2", "3"], list("AABBB")).index
    assert index.match(["3", "2"], ["A", "B"]).tolist() == [-1, 3]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([1, 2, 3, 4, 5, 99, 99], "missing"),
        ([510.5, 620.1, 580.0, 999.9, 999.9], "missing"),
        ([0.2, -1.4, 1.1, -9.99, -9.99], "missing"),
        ([80, 95, 98, 99, 99], "values"),
        ([1, 3, 5, 7, 9, 9], "values"),
        ([1, 1, 9, 9], "values"),
        ([120, 1500, 999, 999], "values"),
        ([0, 1, 0, 9, 9], "doubt"),
        ([200, 500, 800, 999, 999], "doubt"),
    ],
)
def test_codes_of_nines(tmp_path, cells, expected):
    ids = [f"L{row}" for row in range(len(cells))]
    path = write(
        tmp_path / "t", [("line", ids), ("y", cells), ("other", [-999, *[1.5] * len(ids[1:])])], True
    )
    outcomes = {"missing": [*cells[:-2], np.nan, np.nan], "values": cells}
    if expected != "doubt":
        assert_array_equal(traits_of(path, reader_of(ids)).values[0], outcomes[expected])
        return
    with pytest.raises(
        InputError, match=f"--missing 'y={cells[-1]}' if it means missing, or --missing 'y=NA'"
    ):
        traits_of(path, reader_of(ids))
    for advice, outcome in ((f"y={cells[-1]}", "missing"), ("y=NA", "values")):
        values = traits_of(path, reader_of(ids, missing=(advice,))).values
        assert_array_equal(values[0], outcomes[outcome])
        assert np.isnan(values[1, 0])  # the advice leaves other columns' codes alone


def test_a_missing_word_leaves_the_numeric_codes_missing(tmp_path):
    path = write(tmp_path / "t", [("line", list("abcd")), ("y", [1.5, "nd", -999, 2.5])], True)
    assert_array_equal(
        traits_of(path, reader_of(list("abcd"), missing=("ND",))).values[0], [1.5, np.nan, np.nan, 2.5]
    )


def test_one_number_or_two(tmp_path):
    (path := tmp_path / "t").write_text("13,5\n13,7\n9,5\n")
    with pytest.raises(InputError, match="--decimal comma"):
        traits_of(path, reader_of(list("abc")))
    assert traits_of(path, reader_of(list("abc"), decimal="comma")).values.tolist() == [[13.5, 13.7, 9.5]]
    assert traits_of(path, reader_of(list("abc"), decimal="point")).values.tolist() == [
        [13, 13, 9],
        [5, 7, 5],
    ]


def test_thousands_among_tabs(tmp_path):
    (path := tmp_path / "t").write_text("id\ty\na\t1.354\nb\t508\nc\t803\n")
    with pytest.raises(InputError, match=r"1\.354 or 1354.*--decimal"):
        traits_of(path, reader_of(list("abc")))
    assert traits_of(path, reader_of(list("abc"), decimal="comma")).values.tolist() == [[1354, 508, 803]]


@pytest.mark.parametrize(("name", "encoding"), [("Höhe", "cp1252"), ("Bär", "cp1252"), ("株高", "gb18030")])
def test_a_single_accent(tmp_path, name, encoding):
    ids = [f"L{row}" for row in range(60)]
    text = write(tmp_path / "t", [("id", ids), (name, np.arange(60) / 7)], True).read_text()
    (tmp_path / "t").write_bytes(text.encode(encoding))
    assert traits_of(tmp_path / "t", reader_of(ids)).names == [name]
