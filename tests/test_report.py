import base64
import io
import json
import os
import re
import shlex
import shutil
import subprocess
from html.parser import HTMLParser
from urllib.parse import unquote

import numpy as np
import polars as pl
import pytest
from bed_reader import open_bed
from conftest import DEMO, ROOT, gwastool, table
from PIL import Image

from gwastool.report import genome_figures, highlights, page, scan, shared_loci, style, trait_figures
from gwastool.report.call_tables import MARK
from gwastool.report.gallery import file_stems
from gwastool.report.genome import Genome

HOSTILE = "<b>&x/../y $\\frac$"
NAMES = ["T1", HOSTILE, "t1", "noise"]
QUICK = ("--dpi", 72, "--max-loci", 1)


class Page(HTMLParser):
    def __init__(self, prefix):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(prefix.with_name(f"{prefix.name}.report.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def values(self, attribute):
        return [attributes[attribute] for _, attributes in self.tags if attribute in attributes]


def figures(prefix):
    return {path.name for path in prefix.with_name(f"{prefix.name}.plots").iterdir()}


@pytest.fixture(scope="module")
def plotted(tmp_path_factory):
    """Two traits with the same calls, one with a hostile name, one with no call and one that fails."""
    folder = tmp_path_factory.mktemp("plotted")
    traits = table(f"{DEMO}.pheno.tsv")
    noise = pl.Series(np.random.default_rng(1).normal(size=len(traits)))
    columns = {HOSTILE: pl.col("T2"), "t1": pl.col("T1") * 2, "noise": noise, "flat": 1}
    traits.select("FID", "IID", "T1", **columns).write_csv(folder / "traits.tsv", separator="\t")
    inputs = ("--bfile", DEMO, "--pheno", folder / "traits.tsv", "--genes", f"{DEMO}.genes.gff3")
    settings = ("--pcs", 2, "--alpha", 0.01, "--threads", 2)
    gwastool("mblasso", *inputs, *settings, "--plot", "--out", folder / "my run #1", status=1)
    return folder / "my run #1"


@pytest.fixture
def run(plotted, tmp_path):
    """A copy to change."""
    shutil.copytree(plotted.parent, tmp_path / "copy")
    return tmp_path / "copy" / plotted.name


def test_plot_draws_every_figure_of_every_finished_trait(plotted):
    stems, calls = file_stems([*NAMES, "flat"]), table(f"{plotted}.qtn.tsv")
    assert set(calls["TRAIT"]) == set(NAMES) - {"noise"}
    whole = {
        f"{stems[name]}.{kind}.png" for name in NAMES for kind in ("manhattan", "qq", "lod", "probabilities")
    }
    loci = {
        f"{stems[name]}.call{call}-{kind}.png"
        for name, call in calls.select("TRAIT", "CALL").rows()
        for kind in ("locus", "genotypes")
    }
    loci |= {f"{stems[name]}.alleles.png" for name in calls["TRAIT"]}
    assert figures(plotted) == whole | loci | {"calls.png"}
    assert len({name.lower() for name in figures(plotted)}) == len(whole | loci) + 1


def test_page_holds_its_pictures_and_its_links_lead_somewhere(plotted):
    html = Page(plotted)
    assert len(html.values("src")) == len(figures(plotted))
    for source in html.values("src"):
        image = Image.open(io.BytesIO(base64.b64decode(source.removeprefix("data:image/png;base64,"))))
        darkest, lightest = image.convert("L").getextrema()
        assert darkest < 80 and lightest == 255
    for target in html.values("href"):
        if target.startswith("#"):
            assert target[1:] in html.values("id")
        elif not target.startswith("https://doi.org/"):
            assert (plotted.parent / unquote(target)).is_file()


def test_page_gives_names_as_text_with_the_runs_own_facts(plotted):
    html = Page(plotted)
    assert HOSTILE in html.text
    assert "b" not in {tag for tag, _ in html.tags}
    calls = table(f"{plotted}.qtn.tsv")
    for gene in calls["GENES"].drop_nulls():
        assert gene.split(",")[0] in html.text
    assert f"Shared loci: {len(calls.filter(TRAIT='T1'))}." in html.text
    for fact in ("2 principal components", "error rate of 0.01", "within 20 kb", "Entropy 22:329", "No call"):
        assert fact in html.text
    assert table(f"{plotted}.traits.tsv")["STATUS"][-1] in html.text


def test_chosen_traits_as_pdf_replace_the_last_report(run):
    gwastool("report", run, "--trait", "noise", "--format", "pdf")
    assert figures(run) == {"noise.manhattan.pdf", "noise.qq.pdf", "noise.lod.pdf", "noise.probabilities.pdf"}
    assert run.with_name(f"{run.name}.plots").joinpath("noise.qq.pdf").read_bytes().startswith(b"%PDF")
    assert "1 of 4 traits" in Page(run).text


def test_caps_keep_the_strongest_call(run):
    gwastool("report", run, "--max-traits", 1, *QUICK)
    best = table(f"{run}.qtn.tsv").sort("LOG10P", descending=True, maintain_order=True).row(0, named=True)
    stem = file_stems(NAMES)[best["TRAIT"]]
    assert {name for name in figures(run) if "locus" in name} == {f"{stem}.call{best['CALL']}-locus.png"}


def test_slips_name_the_remedy_and_keep_the_last_report(run):
    before = figures(run)
    assert "Did you mean 'noise'?" in gwastool("report", run, "--trait", "nois", status=1).stderr
    assert f"Did you mean {run}?" in gwastool("report", f"{run}.qtn.tsv", status=1).stderr
    assert figures(run) == before


def test_a_failed_figure_costs_nothing_else(run):
    groups = run.with_name(f"{run.name}.groups.tsv")
    table(groups).drop("MEDIAN").write_csv(groups, separator="\t")
    tables = {path: path.read_bytes() for path in run.parent.glob("*.tsv")}
    assert "Could not draw" in gwastool("report", run, "--trait", "T1", *QUICK, status=1).stderr
    assert {name.split(".")[1].split("-")[-1] for name in figures(run)} == {
        "manhattan",
        "qq",
        "lod",
        "locus",
        "alleles",
        "probabilities",
    }
    assert "Could not draw" in Page(run).text
    assert tables == {path: path.read_bytes() for path in tables}


def test_a_sorted_scan_is_refused_rather_than_misdrawn(run):
    path = run.with_name(f"{run.name}.scan.tsv")
    table(path).sort("BP").write_csv(path, separator="\t")
    assert "has been sorted" in gwastool("report", run, "--trait", "noise", *QUICK, status=1).stderr
    assert figures(run) == {"noise.lod.png", "noise.probabilities.png"}


def test_without_a_scan_or_a_home_it_draws_the_rest_and_says_how_to_get_all(tmp_path):
    arguments = ["tslrf", "--bfile", str(DEMO), "--pheno", f"{DEMO}.pheno.tsv", "--pheno-name", "T1"]
    arguments += ["--trees", "50", "--rule", "published", "--out", str(tmp_path / "a")]
    gwastool(*arguments)
    (tmp_path / "tmp").mkdir()
    homeless = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "MPL"))}
    homeless |= {"HOME": "/dev/null/home", "TMPDIR": str(tmp_path / "tmp")}
    assert gwastool("report", tmp_path / "a", "--quiet", *QUICK, env=homeless).stderr == ""
    assert not list((tmp_path / "tmp").iterdir())
    top = table(tmp_path / "a.qtn.tsv").filter(RANK=1)["CALL"].item()
    assert figures(tmp_path / "a") == {
        "T1.importance.png",
        "T1.alleles.png",
        "T1.probabilities.png",
        f"T1.call{top}-genotypes.png",
    }
    text = Page(tmp_path / "a").text
    assert shlex.join(["gwastool", *arguments, "--plot"]) in text
    assert "50 trees" in text and "reported by the published rule (top 20)" in text


def test_qc_structure_and_evaluate_share_a_page(tmp_path):
    prefix = tmp_path / "a"
    gwastool("qc", "--bfile", DEMO, "--maf", 0.1, "--out", prefix)
    gwastool("structure", "--bfile", DEMO, "--chr", 1, "--ancestries", 2, "--out", prefix)
    gwastool("lmm", "--bfile", DEMO, "--pheno", f"{DEMO}.pheno.tsv", "--out", tmp_path / "b")
    gwastool(
        "evaluate", "--truth", f"{DEMO}.truth.tsv", "--results", tmp_path / "b", "--out", prefix, "--plot"
    )
    drawn = "qc-variants qc-samples structure-pcs structure-kinship structure-ancestry evaluate-power"
    assert figures(prefix) >= {f"{name}.png" for name in drawn.split()}
    kept = len((tmp_path / "a.bim").read_text().splitlines())
    assert f"Kept {kept:,} of 5,000 SNPs" in Page(prefix).text


def test_each_traits_rows_are_found_in_the_scan(plotted, monkeypatch):
    monkeypatch.setattr(scan, "_CHUNK_BYTES", 50_000)
    path = plotted.with_name(f"{plotted.name}.scan.tsv")
    whole = table(path)
    for name, rows in scan.locate(path, ["failed", *NAMES, "flat"], NAMES, "bp").items():
        expected = whole.filter(TRAIT=name).with_columns(pl.col("CHR").cast(pl.String))
        found = rows.read(expected[::500])
        assert found.points.drop("SNP").equals(expected.select("CHR", "BP", "LOG10P"))
        assert found.points["SNP"].is_null().all()  # only SNPs without a position need their names
        assert found.at(expected[::500])["SCAN"].to_list() == expected[::500]["LOG10P"].to_list()


def test_thinning_keeps_every_point_that_stands_out():
    random = np.random.default_rng(1)
    x, y = random.random(1_000_000), random.exponential(0.43, 1_000_000)
    shown = genome_figures.visible(x, y)
    assert len(shown) < len(x) / 4
    for lost in np.setdiff1d(np.flatnonzero(y > 3), shown):
        assert np.hypot(x[shown] - x[lost], (y[shown] - y[lost]) / y.max()).min() < 0.003


def test_2000_contigs_are_in_natural_order_with_labels_apart():
    names = [f"scaffold_{number}" for number in range(1, 2001)]
    sites = pl.DataFrame({"CHR": names * 2, "BP": [9000] * 2000 + [5] * 2000, "LOG10P": 1.0})
    genome = Genome(sites.sample(fraction=1, shuffle=True, seed=1))
    assert (np.diff(genome.x(sites).reshape(2, -1)[::-1].T.ravel()) > 0).all()
    calls = sites.with_columns(SNP=pl.lit("."), CALL=1, LABEL=None)[:1]
    points = scan.Scan(sites, calls.select(*scan.SITE, SCAN="LOG10P"))
    style.apply()
    figure = genome_figures.manhattan(
        "t", genome, points, calls, None, 1e-6, False, highlights.Highlights().genes
    )
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in figure.axes[0].get_xticklabels()]
    assert len(boxes) > 3
    assert not any(box.count_overlaps(boxes) > 1 for box in boxes)


def test_shared_loci_do_not_chain():
    calls = pl.DataFrame(
        {"TRAIT": [*"abcdd"], "CHR": [*"11122"], "BP": [1, 15_000, 30_000, 1, 5], "LOG10P": [9.0, 8, 7, 6, 5]}
    ).with_columns(CS_START="BP", CS_END="BP", SNP="TRAIT", GENES=None)
    loci = shared_loci.shared_loci(shared_loci.number_loci(calls))
    assert loci.select("SNP", "START", "END", "TRAITS").rows() == [("a", 1, 15_000, ["a", "b"])]


def test_file_stems_are_safe_and_distinct():
    names = ["a b", "a/b", "a_b", "A_b", "..", "-r", ".x", "é", "e", "高", "低", "x" * 300, "x" * 301, "ok.1"]
    stems = file_stems(names)
    assert len({stem.lower() for stem in stems.values()}) == len(names)
    assert all(re.fullmatch(r"\w[\w.~-]{0,99}", stem, re.ASCII) for stem in stems.values())
    assert stems["ok.1"] == "ok.1"


def test_a_page_over_budget_links_its_details(tmp_path):
    pictures = [page.Picture(f"{n}.png", "", bytes(1_000_000), (9, 9), detail=n % 2) for n in range(30)]
    page.write_page(page.Section("t", "t", pictures), "plots", tmp_path / "a.report.html")
    assert 20e6 < (tmp_path / "a.report.html").stat().st_size < 25e6
    assert all(picture.preview for picture in pictures[::2])
    assert len(Page(tmp_path / "a").values("href")) == 30


def test_awk_recipes_run(plotted, tmp_path):
    for suffix in json.loads(plotted.with_name(f"{plotted.name}.association.json").read_text())["files"]:
        (tmp_path / f"demo.{suffix}").symlink_to(f"{plotted}.{suffix}")
    recipes = re.findall(r"```sh\n(awk.*?)```", (ROOT / "docs" / "recipes.md").read_text(), re.DOTALL)
    assert recipes
    for recipe in recipes:
        done = subprocess.run(recipe, shell=True, cwd=tmp_path, capture_output=True, text=True, check=True)
        assert len(done.stdout.splitlines()) > 1, recipe


@pytest.mark.parametrize(("trait", "gene"), [("33_avrRpm1", "RPM1"), ("34_avrRpt2", "RPS2")])
def test_known_resistance_genes_are_named_first(validation_data, tmp_path, trait, gene):
    atwell = validation_data / "panels" / "atwell"
    inputs = ("--bfile", atwell / "atwell", "--pheno", atwell / "atwell.pheno.tsv", "--pheno-name", trait)
    gwastool("mblasso", *inputs, "--genes", atwell / "genes.bed", "--out", tmp_path / "a")
    assert gene in [genes.split(",")[0] for genes in table(tmp_path / "a.qtn.tsv")["GENES"].drop_nulls()]


def test_each_lines_alleles_and_sum_follow_from_the_genotypes(plotted):
    calls = table(f"{plotted}.qtn.tsv").filter(TRAIT="T1")
    lines = table(f"{plotted}.lines.tsv").filter(TRAIT="T1")
    assert lines["EFFECT_SUM"].is_sorted(descending=True)
    with open_bed(f"{DEMO}.bed") as bed:
        places = [bed.iid.tolist().index(name) for name in lines["IID"]]
        copies = bed.read()[np.ix_(places, [bed.sid.tolist().index(snp) for snp in calls["SNP"]])]
    effects = calls["BETA"].to_numpy()
    assert (calls["RAISING"].to_numpy() == np.where(effects > 0, calls["A1"], calls["A2"])).all()
    raising = np.where(effects > 0, copies, 2 - copies)
    assert lines["COPIES"].to_list() == [
        ",".join(f"{own:g}" for own in row).replace("nan", ".") for row in raising
    ]
    assert np.array_equal(lines["N_RAISING"], np.nansum(raising, axis=1))
    assert np.allclose(
        lines["EFFECT_SUM"], np.nan_to_num(copies - np.nanmean(copies, axis=0)) @ effects, atol=1e-5
    )
    spelled = [cell.split(",")[0].count(calls["RAISING"][0]) for cell in lines["GENOTYPES"]]
    assert np.array_equal(spelled, np.nan_to_num(raising[:, 0]))


def test_the_heatmap_holds_the_snps_correlations(plotted):
    block = table(f"{plotted}.ld.tsv").filter(TRAIT="T1", CALL=1).drop_nulls("BLOCK")
    with open_bed(f"{DEMO}.bed") as bed:
        copies = bed.read()[:, [bed.sid.tolist().index(snp) for snp in block["SNP"]]]
    expected = np.corrcoef(np.nan_to_num(copies - np.nanmean(copies, axis=0)).T) ** 2
    found = np.array([cell.split(",") for cell in block["BLOCK"]], float) / 100
    assert len(block) > 10 and np.allclose(found, expected, atol=0.006)


def test_loci_that_traits_share_are_a_table(plotted):
    shared, calls = table(f"{plotted}.shared.tsv"), table(f"{plotted}.qtn.tsv").filter(TRAIT="T1")
    assert set(shared["SNP"]) == set(calls["SNP"]) and set(shared["TRAITS"]) == {"T1,t1"}


def test_runs_side_by_side(run):
    inputs = ("--bfile", DEMO, "--pheno", run.parent / "traits.tsv", "--pheno-name", "T1")
    gwastool("lmm", *inputs, "--chr", "1,5", "--out", scanned := run.with_name("scanned"))
    gwastool("report", run, scanned, "--out", both := run.with_name("both"), "--dpi", 72)
    rows, calls = table(f"{both}.compared.tsv"), table(f"{run}.qtn.tsv")
    assert sorted(rows["TRAIT", "SNP_mblasso", "BETA_mblasso"].rows()) == sorted(
        calls["TRAIT", "SNP", "BETA"].rows()
    )
    assert rows.filter(pl.col("TRAIT") != "T1")["CALLED_lmm"].count() == 0
    own, tested = rows.filter(TRAIT="T1"), dict(table(f"{scanned}.scan.tsv")["SNP", "LOG10P"].rows())
    assert 0 < own["CALLED_lmm"].sum() == len(table(f"{scanned}.qtn.tsv")) < len(own)
    assert own["LOG10P_lmm"].to_list() == [tested.get(snp) for snp in own["SNP_lmm"]]
    assert HOSTILE in Page(both).text and len(figures(both)) == 3


@pytest.mark.parametrize(
    "form", ["{GENE}\n", "gene,why\r\n{lower},seen in a mutant\r\n", "{CHR}\t{START}\t{END}\t{GENE}\n"]
)
def test_a_candidate_gene_is_marked_however_it_is_listed(run, form):
    gene = table(f"{run}.genes.tsv").filter(TRAIT="T1").sort("DISTANCE").row(-1, named=True)
    (listed := run.with_name("candidates.txt")).write_text(form.format(**gene, lower=gene["GENE"].lower()))
    assert MARK + gene["GENE"] not in Page(run).text
    gwastool("report", run, "--trait", "T1", "--max-loci", 0, "--dpi", 72, "--highlight", listed)
    assert MARK + gene["GENE"] in Page(run).text


def test_a_label_prefers_a_symbol_in_the_region():
    places = [("AT4G00640", 90), ("FRI", 150), ("FAR1", 900)]
    rows = [("T", 1, "4", name, start, start + 20) for name, start in places]
    genes = pl.DataFrame(rows, ["TRAIT", "CALL", "CHR", "GENE", "START", "END"], orient="row")
    for end, expected in ((200, "FRI"), (120, "AT4G00640")):
        calls = pl.DataFrame(
            {"TRAIT": "T", "CALL": 1, "SNP": "s", "BP": 100, "REGION_START": 50, "REGION_END": end}
        )
        ranked = highlights.ranked(genes, calls, highlights.Highlights().genes)
        assert highlights.labelled(calls, ranked)["LABEL"].item() == expected


def test_a_missing_genotype_does_not_count_as_the_lowering_allele():
    lines = pl.DataFrame({"COPIES": ["2,0", "2,2", ".,0", "0,0", ".,."], "OBSERVED": [1.0, 2, 3, 4, 5]})
    counts, values = trait_figures.raising_alleles(lines)
    assert counts.tolist() == [2, 4, 2, 0] and values.tolist() == [1, 2, 3, 4]
