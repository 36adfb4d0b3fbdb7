import gzip
from compression import zstd
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from conftest import gwastool, table
from panels import Panel, lines_of, log_messages, unpacked

from gwastool.errors import InputError
from gwastool.io.chromosomes import canonical, chromosome_ranks, natural_key
from gwastool.io.genotypes import vcf
from gwastool.io.genotypes.formats import read_genotypes
from gwastool.settings.inputs import GenotypeSource

messages = pytest.fixture(log_messages)


@pytest.fixture
def panel():
    return Panel.random()


@pytest.fixture
def prefix(panel, tmp_path):
    return panel.write_plink(tmp_path / "my.panel.v2")


@pytest.fixture
def read(tmp_path, messages):
    def from_text(kind, content):
        path = tmp_path / "calls"
        content = lines_of(content) if isinstance(content, list) else content
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_genotypes(GenotypeSource.from_options({kind: str(path)}))

    return from_text


def read_plink(prefix):
    return read_genotypes(GenotypeSource.from_options({"bfile": prefix}))


@pytest.mark.parametrize("ending", ["", ".bed", ".fam", "."])
def test_prefix_may_have_dots_or_an_extension(panel, prefix, ending):
    panel.check(read_plink(prefix + ending))


@pytest.mark.parametrize(
    "save",
    [
        lambda rows: lines_of(rows, " ").encode(),
        lambda rows: ("  " + lines_of(rows, "   ")).encode(),
        lambda rows: lines_of(rows, " \t").encode(),
        lambda rows: (lines_of(rows) + "\n\n").encode(),
        lambda rows: (lines_of(rows[:5]) + "\n" + lines_of(rows[5:])).encode(),
        lambda rows: lines_of(rows).rstrip().encode(),
        lambda rows: lines_of(rows).replace("\n", "\t\n").encode(),
        lambda rows: lines_of(rows).replace("\n", "\r\n").encode("utf-8-sig"),
        lambda rows: lines_of(rows).encode("utf-16"),
        lambda rows: lines_of([[f'"{cell}"' for cell in row] for row in rows], " ").encode(),
    ],
)
def test_bim_and_fam_as_saved_by_other_programs(panel, prefix, save):
    Path(f"{prefix}.bim").write_bytes(save(panel.bim_rows()))
    Path(f"{prefix}.fam").write_bytes(save([[*row, 1.5, "NA"] for row in panel.fam_rows()]))
    genotypes = read_plink(prefix)
    panel.check(genotypes)
    assert genotypes.samples.row(3) == ("s03", "s03", "0", "0", "0", "-9", "1.5", "NA")


def test_ids_may_hold_separators(panel, tmp_path):
    panel.ids = [f"plate1|{name}" for name in panel.ids]
    panel.check(read_plink(panel.write_plink(tmp_path / "piped")))


def test_bim_without_centimorgans(panel, prefix):
    Path(f"{prefix}.bim").write_text(lines_of(panel.sites))
    panel.check(read_plink(prefix))


@pytest.mark.parametrize("separator", ["\t", "  "])
def test_large_and_scientific_positions(panel, prefix, separator):
    rows = panel.bim_rows()
    rows[0][3], rows[1][3], rows[2][3] = "3000000000", "1e+05", "-9"
    Path(f"{prefix}.bim").write_text(lines_of(rows, separator))
    assert read_plink(prefix).variants["BP"][:3].to_list() == [3_000_000_000, 100_000, -9]
    for wrong in ("12.5", "far", "nan", "inf"):
        rows[6][3] = wrong
        Path(f"{prefix}.bim").write_text(lines_of(rows, separator))
        with pytest.raises(InputError, match=f"line 7: the position '{wrong}'"):
            read_plink(prefix)


@pytest.mark.parametrize("spell", ["{:,}".format, "{:.3f}".format, lambda bp: f"{bp:,}".replace(",", ".")])
def test_positions_from_a_spreadsheet(panel, prefix, spell):
    Path(f"{prefix}.bim").write_text(
        lines_of([*row[:3], spell(row[3]), *row[4:]] for row in panel.bim_rows())
    )
    panel.check(read_plink(prefix))


def test_names_stay_text_and_snps_are_keyed_by_row(panel, tmp_path):
    chromosomes = ["1A", "Chr02", "29", "scaffold_7", "0", "NA", "007"]
    panel.sites = [
        (chromosomes[row % 7], [".", "NA", "1e5"][row % 3], 500 - row, "T", "F") for row in range(40)
    ]
    panel.check(read_plink(panel.write_plink(tmp_path / "odd")))


def test_natural_order_of_chromosomes():
    names = ["0", "chr1", "1A", "1B", "Chr02", "10", "29", "scaffold_7", "scaffold_12", "X"]
    assert sorted(set(names), key=natural_key) == names
    assert canonical("1") == canonical("chr1") == canonical("Chr01") != canonical("10")
    ranks = chromosome_ranks(pl.DataFrame({"CHR": ["10", "chr2", "X", "2", "1"]}))
    assert ranks.tolist() == [2, 1, 3, 1, 0]
    contigs = np.random.default_rng(1).permutation(3000)
    assert (chromosome_ranks(pl.DataFrame({"CHR": [f"ctg{number}" for number in contigs]})) == contigs).all()


@pytest.mark.parametrize(
    ("extension", "damage", "message"),
    [
        ("bed", lambda data: data[:-7], "has 236 bytes.*40 SNPs.*23 samples.*need 243"),
        ("bed", lambda data: b"abc" + data[3:], "starts with 61 62 63 where 6c 1b 01"),
        ("bed", lambda data: b"\x6c\x1b\x00" + data[3:], "sample-major"),
        ("bed", lambda data: b"", "not a PLINK .bed"),
        ("bim", lambda data: data.split(b"\n", 1)[1], "has 243 bytes.*39 SNPs.*need 237"),
        ("bim", lambda data: b"", "is empty"),
        ("fam", lambda data: data.split(b"\n", 1)[1], "more than the 22 samples"),
        ("fam", lambda data: data.replace(b"s04", b"s02"), "line 5: sample s02 s02 is also on line 3"),
    ],
)
def test_damaged_fileset(prefix, extension, damage, message):
    path = Path(f"{prefix}.{extension}")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        read_plink(prefix)


@pytest.mark.parametrize(
    ("spellings", "keys"),
    [
        (("0/0", "0/1", "1/1", "./."), "GT"),
        (("0|0", "1|0", "1|1", ".|."), "GT"),
        (("0", "1/0", "1", "."), "GT"),
        (("|0|0", "/0/1", "|1|1", "./1"), "GT"),
        (("0/0:9:9,0", "0/1:7", "1/1", ".:.:."), "GT:DP:AD"),
    ],
)
@pytest.mark.parametrize("n", [1, 8, 23])
def test_vcf_calls(read, spellings, keys, n):
    panel = Panel.random(n)
    panel.check(read("vcf", panel.vcf_rows(spellings, keys)))


@pytest.mark.parametrize(
    "save",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: zstd.compress(text.encode()),
        lambda text: gzip.compress(text[:999].encode()) + gzip.compress(text[999:].encode()),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\t\n\n"),
        str.rstrip,
    ],
)
@pytest.mark.parametrize("kind", ["vcf", "hapmap"])
def test_text_genotypes_as_saved_by_other_programs(panel, read, save, kind, monkeypatch):
    monkeypatch.setattr(vcf, "_BLOCK_BYTES", 300)
    panel.ids[:3] = ["Mo_17_a", "007", "Löwe 2"]
    panel.check(read(kind, save(lines_of(panel.vcf_rows() if kind == "vcf" else panel.hapmap_rows()))))


def test_vcf_counts_the_sites_that_it_skips(panel, read, messages):
    rows = panel.vcf_rows()
    rows.insert(20, [1, 6, ".", "A", "C", ".", ".", ".", "DP", *["12"] * 23])
    panel.check(read("vcf", rows))
    assert "1 site without GT" in messages.text


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["0/2"], "sample s04 has the call '0/2'"),
        (["0/10"], "sample s04 has the call '0/10'"),
        ([], "31 tab-separated cells where the header has 32"),
        (["0/0", "0/0"], "33 tab-separated cells"),
    ],
)
def test_vcf_faults_name_their_line(panel, read, cells, message, monkeypatch):
    monkeypatch.setattr(vcf, "_BLOCK_BYTES", 300)
    rows = panel.vcf_rows()
    rows[36][13:14] = cells
    with pytest.raises(InputError, match=f"line 37: .*{message}"):
        read("vcf", rows)


def test_files_of_another_kind(panel, read):
    with pytest.raises(InputError, match="truncated gzip"):
        read("vcf", gzip.compress(lines_of(panel.vcf_rows()).encode())[:-30])
    with pytest.raises(InputError, match="truncated zstd"):
        read("vcf", zstd.compress(lines_of(panel.vcf_rows()).encode())[:-30])
    with pytest.raises(InputError, match="Give it to --hapmap"):
        read("vcf", panel.hapmap_rows())
    with pytest.raises(InputError, match="Give it to --vcf"):
        read("hapmap", panel.vcf_rows())
    with pytest.raises(InputError, match="names no samples"):
        read("vcf", [row[:8] for row in panel.vcf_rows()])


def test_vcf_from_a_pipe(panel, tmp_path):
    done = gwastool("qc", "--vcf", "/dev/stdin", "--out", "-", input=lines_of(panel.vcf_rows()), cwd=tmp_path)
    frequencies = table(done.stdout.encode())["A1_FREQ"]
    np.testing.assert_allclose(frequencies, np.nanmean(panel.copies, axis=1) / 2, rtol=1e-6)
    assert not list(tmp_path.iterdir())


def test_real_vcf_agrees_with_htslib(validation_data):
    cyvcf2 = pytest.importorskip("cyvcf2")
    path = str(validation_data / "panels/anolis/anolis.vcf.gz")
    reader, sites, copies = cyvcf2.VCF(path, gts012=True, strict_gt=True), [], []
    for site in reader:
        calls = site.genotype.array()[:, :2]
        for allele, name in enumerate(site.ALT, 1):
            sites.append((site.CHROM, site.ID or ".", site.POS, name, site.REF))
            copies.append(np.where((calls < 0).any(axis=1), np.nan, (calls == allele).sum(axis=1)))
    Panel(np.array(copies), sites, reader.samples).check(
        read_genotypes(GenotypeSource.from_options({"vcf": path}))
    )


@pytest.mark.parametrize("separator", ["\t", " ", ",", ";"])
@pytest.mark.parametrize("letters", [1, 2])
def test_hapmap_calls(panel, read, letters, separator):
    panel.check(read("hapmap", lines_of(panel.hapmap_rows(letters), separator).encode("utf-16")))


@pytest.mark.parametrize(
    ("listed", "calls", "alleles", "copies"),
    [
        ("A/C", "GG GG GT TT GG", ("T", "G"), [0, 0, 1, 2, 0]),
        ("NA", "t t t K g", ("G", "T"), [0, 0, 0, 1, 2]),
        ("A/C", "AA AA NN NA AA", ("C", "A"), [0, 0, np.nan, np.nan, 0]),
        ("A", "AA AA AA AA AA", (".", "A"), [0, 0, 0, 0, 0]),
        ("A/C", "A/C -- C/C 00 -", ("C", "A"), [1, np.nan, 2, np.nan, np.nan]),
        ("+/-", "+ - 0 N +", ("-", "+"), [0, 2, 1, np.nan, 0]),
        ("A/C/G", "AA CC CC AC CC", ("A", "C"), [2, 0, 0, 1, 0]),
        ("A/ATG", "ATG/ATG A/ATG A/A N/N AA", ("ATG", "A"), [2, 1, 0, np.nan, 0]),
        ("ATG/-", "ATG/ATG -/ATG -/- N ATG/ATG", ("-", "ATG"), [0, 1, 2, np.nan, 0]),
    ],
)
def test_hapmap_alleles_come_from_the_calls(read, messages, listed, calls, alleles, copies):
    rows = Panel.random(5, 2).hapmap_rows()
    rows[1][11:] = ["AA", "CC", "GG", "AA", "AA"]
    rows[2][1], rows[2][11:] = listed, calls.split()
    genotypes = read("hapmap", rows)
    assert genotypes.variants.select("A1", "A2").rows() == [("C", "A"), ("G", "A"), alleles]
    np.testing.assert_array_equal(unpacked(genotypes), [[0, 2, 0, 0, 0], [0, 0, 2, 0, 0], copies])


@pytest.mark.parametrize(("cells", "message"), [(["2"], "s01 has the call '2'"), ([], "33 cells where 34")])
def test_hapmap_faults_name_their_line(panel, read, cells, message):
    rows = panel.hapmap_rows()
    rows[7][12:13] = cells
    with pytest.raises(InputError, match=f"line 8: .*{message}"):
        read("hapmap", rows)


def test_real_hapmap_agrees_with_a_plain_reading(validation_data):
    path = validation_data / "panels/maize/mdp_genotype.hmp.txt"
    rows = [line.split() for line in path.read_text().splitlines()[1:]]
    rows = [row for row in rows for _ in range(max(len(set("".join(row[11:])) - {"N"}) - 1, 1))]
    genotypes = read_genotypes(GenotypeSource.from_options({"hapmap": str(path)}))
    assert genotypes.variants["SNP"].to_list() == [row[0] for row in rows]
    pairs = zip(rows, genotypes.variants["A1"], strict=True)
    expected = [[np.nan if "N" in call else call.count(a1) for call in row[11:]] for row, a1 in pairs]
    np.testing.assert_array_equal(unpacked(genotypes), expected)
