import gzip

import numpy as np
import pytest

from gwastool.errors import InputError
from gwastool.io.genes import Gene, read_genes

GFF = """\
##gff-version 3
##sequence-region Chr01 1 90000
Chr01\tsrc\tchromosome\t1\t90000\t.\t.\t.\tID=Chr01
Chr01\tsrc\tgene\t1001\t2000\t.\t+\t.\tID=gene:G1;Name=ALPHA;Note=first, of two; gene of note
Chr01\tsrc\tmRNA\t1001\t2000\t.\t+\t.\tID=T1;Parent=gene:G1;Name=ALPHA.1
###
Chr01\tsrc\tncRNA_gene\t5001\t100000\t.\t-\t.\tID=gene:G2
Chr02\tsrc\tgene\t1\t50\t.\t+\t.\tID=G3
##FASTA
>Chr01
ACGT
"""
GTF = """\
#!genome-build 1
1\tsrc\tgene\t1001\t2000\t.\t+\t.\tgene_id "G1"; gene_name "ALPHA";
1\tsrc\texon\t1001\t1200\t.\t+\t.\tgene_id "G1"; gene_name "ALPHA"; exon_number 1;
1\tsrc\tgene\t5001\t100000\t.\t-\t.\tgene_id "G2"; gene_biotype "lncRNA";
"""
EXONS_ONLY = """\
chr1\tsrc\texon\t1001\t1200\t.\t+\t.\tgene_id "ALPHA"; transcript_id "T1";
chr1\tsrc\texon\t1800\t2000\t.\t+\t.\tgene_id "ALPHA"; transcript_id "T2";
chr1\tsrc\texon\t90000\t100000\t.\t-\t.\tgene_id "G2"; transcript_id "T3";
chr1\tsrc\texon\t5001\t5100\t.\t-\t.\tgene_id "G2"; transcript_id "T3";
"""
REFSEQ = """\
NC_1.9\tRefSeq\tregion\t1\t900000\t.\t+\t.\tID=NC_1.9:1..900000;chromosome=1;genome=chromosome
NC_1.9\tRefSeq\tgene\t1001\t2000\t.\t+\t.\tID=gene-G1;Name=ALPHA
NC_1.9\tRefSeq\tpseudogene\t5001\t100000\t.\t-\t.\tID=gene-G2
NW_7.1\tRefSeq\tregion\t1\t9000\t.\t+\t.\tID=NW_7.1:1..9000;chromosome=1;genome=genomic
NW_7.1\tRefSeq\tgene\t2500\t3500\t.\t+\t.\tID=gene-UNPLACED
"""
BED = "chr1\t1000\t2000\tALPHA\t0\t+\nchr1\t5000\t100000\tG2\t0\t-\n"
FORMS = {
    "gff3": GFF.encode(),
    "gff3 gzipped": gzip.compress(GFF.encode()),
    "gff3 with spaces": GFF.replace("\t", " ").encode(),
    "gtf": GTF.encode(),
    "gtf of exons": EXONS_ONLY.encode(),
    "refseq": REFSEQ.encode(),
    "bed": BED.encode(),
    "bed of transcripts": f"track name=genes\n{BED}chr1\t1100\t1500\tALPHA\t0\t+\n".encode(),
    "bed from R": f"chr\tstart\tend\tname\tscore\tstrand\n{BED}".replace("100000", "1e+05").encode(),
    "bed from Excel": BED.replace("\n", "\r\n").encode("utf-16"),
    "bed as CSV": BED.replace("\t", ",").encode("utf-8-sig"),
}


def genes_from(tmp_path, content, chromosomes=("1",)):
    path = tmp_path / "genes"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_genes(path, chromosomes)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_genes(tmp_path, form):
    found = genes_from(tmp_path, FORMS[form]).near("1", 4000, 4000, 4000, 20_000)
    assert [gene[:5] for gene in found] == [
        ("G2", 5001, 100_000, "-", 1001),
        ("ALPHA", 1001, 2000, "+", 2000),
    ]


def test_a_gene_has_its_id_and_description(tmp_path):
    gff = (
        "1\ts\tgene\t1\t9\t.\t+\t.\tID=gene:G1;Name=FRI;description=FRIGIDA%2C a protein "
        "[Source:NCBI%3BAcc:8]\n"
    )
    assert genes_from(tmp_path, gff).near("1", 5, 5, 5, 0) == [
        Gene("FRI", 1, 9, "+", 0, "G1", "FRIGIDA, a protein")
    ]


def test_near_agrees_with_looking_at_every_gene(tmp_path):
    random = np.random.default_rng(1)
    starts = random.integers(1, 3000, 200)
    spans = list(zip(starts.tolist(), (starts + random.geometric(0.02, 200)).tolist(), strict=True))
    bed = "".join(f"1\t{start - 1}\t{end}\tg{index}\n" for index, (start, end) in enumerate(spans))
    genes = genes_from(tmp_path, bed, ["Chr01", "2"])
    for lead in range(1, 3300, 7):
        found = genes.near("Chr01", lead, lead - 5, lead + 9, 10)
        assert {gene.name: gene.distance for gene in found} == {
            f"g{index}": 0 if start <= lead <= end else min(abs(start - lead), abs(end - lead))
            for index, (start, end) in enumerate(spans)
            if start <= lead + 19 and end >= lead - 15
        }
        assert [gene.distance for gene in found] == sorted(gene.distance for gene in found)
    assert genes.near("2", 100, 100, 100, 1000) == []


def test_names_are_fit_for_a_comma_separated_cell(tmp_path):
    gff = "1\ts\tgene\t1\t9\t.\t+\t.\tName=a%2Cb%09c%0Ad e\n"
    assert genes_from(tmp_path, gff).near("1", 5, 5, 5, 0)[0].name == "a_b_c_d e"
    assert genes_from(tmp_path, "1\t0\t9\n").near("1", 5, 5, 5, 0) == [
        Gene("1:1-9", 1, 9, ".", 0, None, None)
    ]


def test_a_symbol_comes_before_a_serial_number_at_the_same_distance(tmp_path):
    genes = genes_from(tmp_path, "1\t0\t100\tAT4G26095\n1\t10\t90\tRPS2\n")
    assert [gene.name for gene in genes.near("1", 50, 50, 50, 0)] == ["RPS2", "AT4G26095"]


def test_distant_genes_of_one_name_stay_apart(tmp_path):
    genes = genes_from(tmp_path, "1\t0\t100\tRPS2\n1\t9000\t9100\tRPS2\n")
    assert genes.near("1", 5000, 5000, 5000, 1000) == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Gm01\t1\t5\ta\n", "shares no chromosome with the genotypes: it has Gm01; they have 1"),
        (BED + "chr1\tten\t20\tc\n", "line 3: the start 'ten' is not a position"),
        ("chr1\t1.5\t20\tc\n" + BED, "line 1: the start '1.5' is not a position"),
        (BED + "chr1\t30\t20\tc\n", "line 3: the start lies after the end"),
        (BED + "chr1\t30\n", "line 3: a BED line needs"),
        (GTF + "1\tsrc\tgene\t7", "line 5: 4 columns where GFF3 and GTF have 9"),
        ("1\ts\trepeat\t1\t9\t.\t+\t.\tID=r\n", "has no gene, transcript"),
        ("ALPHA\nBETA\n", "holds no genes as GFF3, GTF or BED"),
        ("", "holds no genes as GFF3, GTF or BED"),
    ],
)
def test_bad_annotation_is_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        genes_from(tmp_path, content)
