"""A `Panel` as each program writes its genotypes. Each function returns the options that read them."""

import gzip

import numpy as np
from panels import lines_of, plink2


def numbers(row, shift=0, scale=1, missing="NA"):
    return [missing if np.isnan(value) else f"{(value + shift) * scale:g}" for value in row]


def letters(row, a1, a2, joiner="", missing="NN", ploidy=2):
    calls = [joiner.join([a2] * (ploidy - count) + [a1] * count) for count in range(ploidy + 1)]
    return [missing if np.isnan(value) else calls[int(value)] for value in row]


def saved(folder, name, rows, separator="\t"):
    text = lines_of(rows, separator).encode()
    (folder / name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)
    return str(folder / name)


def names(panel):
    return [site[1] for site in panel.sites]


def plain_map(panel, folder, header=("SNP", "Chromosome", "Position")):
    return saved(
        folder, "map.txt", [header, *([snp, chromosome, bp] for chromosome, snp, bp, *_ in panel.sites)]
    )


def by_sample(panel, corner, **spelling):
    return [
        [*corner, *names(panel)],
        *([name, *numbers(row, **spelling)] for name, row in zip(panel.ids, panel.copies.T, strict=True)),
    ]


def by_snp(panel, header, labels, calls):
    rows = [
        [*labels(*site), *calls(row, *site[3:])] for site, row in zip(panel.sites, panel.copies, strict=True)
    ]
    return [[*header, *panel.ids], *rows] if header else rows


def place(chromosome, snp, bp, *_):
    return snp, chromosome, bp


def gapit(panel, folder):
    return {
        "geno_table": saved(folder, "GD.txt", by_sample(panel, ["taxa"])),
        "map": plain_map(panel, folder),
    }


def rmvp(panel, folder):
    return {
        "geno_table": saved(folder, "mvp.num", map(numbers, panel.copies)),
        "map": plain_map(panel, folder, ("SNP", "CHROM", "POS")),
        "geno_ids": saved(folder, "mvp.ind", ([name] for name in panel.ids)),
    }


def rrblup(panel, folder):
    rows = by_snp(panel, ["marker", "chrom", "pos"], place, lambda row, *_: numbers(row, shift=-1))
    return {"geno_table": saved(folder, "geno.csv", rows, ",")}


def mrmlm_num(panel, folder):
    header = ["rs#", "chrom", "pos", "genotype for code 1"]
    rows = by_snp(
        panel, header, lambda *site: [*place(*site), site[3]], lambda row, *_: numbers(row, shift=-1)
    )
    return {"geno_table": saved(folder, "num.csv", rows, ",")}


def mrmlm_cha(panel, folder):
    rows = [row[:1] + row[2:4] + row[11:] for row in panel.hapmap_rows(letters=1)]
    return {"geno_table": saved(folder, "cha.csv", rows, ",")}


def gwaspoly_acgt(panel, folder):
    header = ["Marker", "Chrom", "Position", "REF", "ALT"]
    rows = by_snp(panel, header, lambda *site: [*place(*site), site[4], site[3]], letters)
    return {"geno_table": saved(folder, "acgt.csv", rows, ",")}


def gwaspoly_ab(panel, folder):
    rows = by_snp(
        panel, ["Marker", "Chrom", "Position"], place, lambda row, *_: letters(row, "B", "A", missing="--")
    )
    return {"geno_table": saved(folder, "ab.csv", rows, ",")}


def slashes(panel, folder):
    calls = np.array(
        [letters(row, *site[3:], "/", "./.") for site, row in zip(panel.sites, panel.copies, strict=True)]
    )
    rows = [["Line", *names(panel)], *([name, *row] for name, row in zip(panel.ids, calls.T, strict=True))]
    return {"geno_table": saved(folder, "calls.txt", rows, ";"), "map": plain_map(panel, folder)}


def bimbam(panel, folder):
    rows = by_snp(panel, [], lambda _, snp, __, a1, a2: [snp, a1, a2], lambda row, *_: numbers(row))
    return {
        "geno_table": saved(folder, "geno.txt.gz", rows, ", "),
        "map": saved(
            folder, "anno.txt", ([snp, bp, chromosome] for chromosome, snp, bp, *_ in panel.sites), ", "
        ),
        "geno_ids": saved(folder, "ids.fam", panel.fam_rows()),
    }


def r_write_table(panel, folder):
    header, *body = by_sample(panel, [])
    rows = [[f'"{name}"' for name in header], *([f'"{name}"', *row] for name, *row in body)]
    return {"geno_table": saved(folder, "r.txt", rows, " "), "map": plain_map(panel, folder)}


def r_write_csv2(panel, folder):
    rows = [[f'"{number or ""}"', *row] for number, row in enumerate(by_sample(panel, ["Ind"], missing=""))]
    sites = [
        [number, snp, chromosome, bp, a2, a1]
        for number, (chromosome, snp, bp, a1, a2) in enumerate(panel.sites, 1)
    ]
    header = ["", "SNP.names", "Chromosome", "Position", "allele1", "allele2"]
    return {
        "geno_table": saved(folder, "r.csv.gz", rows, ";"),
        "map": saved(folder, "map.csv", [header, *sites[::-1]], ","),
    }


def tassel_numeric(panel, folder):
    rows = [["<Numeric>"], *by_sample(panel, ["<Marker>"], scale=0.5)]
    return {"geno_table": saved(folder, "numeric.txt", rows), "map": plain_map(panel, folder)}


def r_qtl(panel, folder):
    calls = np.array(["A", "H", "B", "-"])[np.nan_to_num(panel.copies.T, nan=3).astype(int)]
    rows = [
        ["id", *names(panel)],
        ["", *(site[0] for site in panel.sites)],
        ["bp", *(site[2] for site in panel.sites)],
    ]
    rows += [[name, *row] for name, row in zip(panel.ids, calls, strict=True)]
    return {"geno_table": saved(folder, "cross.csv", rows, ",")}


def hapmap(panel, folder):
    return {"hapmap": saved(folder, "panel.hmp.txt", panel.hapmap_rows())}


def vcf(panel, folder):
    return {"vcf": saved(folder, "panel.vcf", panel.vcf_rows())}


def vcf_ds(panel, folder):
    return {"vcf": saved(folder, "ds.vcf.gz", panel.vcf_rows(("0", "1.0", "2.000", "."), "DS"))}


def vcf_gp(panel, folder):
    return {"vcf": saved(folder, "gp.vcf", panel.vcf_rows(("1,0,0", "0,1,0", "0,0,1", "."), "GP"))}


def by_chromosome(panel, folder):
    """The last chromosome comes first, and has its samples in another order."""
    paths = []
    for chromosome in sorted({site[0] for site in panel.sites}, reverse=True):
        *notes, header = panel.vcf_rows()[:3]
        rows = [header, *(row for row in panel.vcf_rows()[3:] if row[0] == chromosome)]
        rows = rows if paths else [row[:9] + row[:8:-1] for row in rows]
        paths.append(saved(folder, f"chr{chromosome}.vcf", notes + rows))
    return {"vcf": paths}


def _from_plink2(panel, folder, *how):
    plink2("--bfile", panel.write_plink(folder / "source"), *how, "--out", folder / "plink")
    return str(folder / "plink")


def plink_raw(panel, folder):
    return {
        "geno_table": _from_plink2(panel, folder, "--export", "A") + ".raw",
        "map": str(folder / "source.bim"),
    }


def plink_traw(panel, folder):
    return {"geno_table": _from_plink2(panel, folder, "--export", "A-transpose") + ".traw"}


def plink_ped(panel, folder):
    return {"file": _from_plink2(panel, folder, "--export", "ped")}


def plink_pgen(panel, folder):
    return {"pfile": _from_plink2(panel, folder, "--make-pgen", "vzs")}


def plink_bcf(panel, folder):
    return {"bcf": _from_plink2(panel, folder, "--export", "bcf", "id-paste=iid") + ".bcf"}


OUR_OWN = [gapit, rmvp, rrblup, mrmlm_num, mrmlm_cha, gwaspoly_acgt, gwaspoly_ab, slashes, bimbam]
OUR_OWN += [r_write_table, r_write_csv2, tassel_numeric, r_qtl, hapmap, vcf, vcf_ds, vcf_gp, by_chromosome]
BY_PLINK = [plink_raw, plink_traw, plink_ped, plink_pgen, plink_bcf]


def as_flags(options):
    """Several files follow one option, as from a shell's pattern."""
    return [
        word
        for name, value in options.items()
        for word in (f"--{name.replace('_', '-')}", *np.atleast_1d(value))
    ]
