# susieR's calls: the best SNP of each 95% credible set, with three principal components taken out.
# Arguments: a file of 8-bit genotypes (one SNP after another), the .bim, the traits, and the output.
arguments <- commandArgs(TRUE)
snps <- read.table(arguments[2])
traits <- read.delim(arguments[3])[-(1:2)]
x <- matrix(readBin(arguments[1], "integer", nrow(traits) * nrow(snps), size = 1), nrow(traits))
x[x < 0] <- NA
x <- scale(x)
x[is.na(x)] <- 0
components <- cbind(1 / sqrt(nrow(x)), eigen(tcrossprod(x), TRUE)$vectors[, 1:3])
without <- function(values) values - components %*% crossprod(components, values)
x <- without(x)
calls <- lapply(names(traits), function(name) {
  fit <- susieR::susie(x, drop(without(traits[[name]])), L = 10)
  leads <- vapply(fit$sets$cs, function(set) set[which.max(fit$pip[set])], 1)
  data.frame(TRAIT = rep(name, length(leads)), CHR = snps[leads, 1], BP = snps[leads, 4])
})
write.table(do.call(rbind, calls), arguments[4], sep = "\t", quote = FALSE, row.names = FALSE)
