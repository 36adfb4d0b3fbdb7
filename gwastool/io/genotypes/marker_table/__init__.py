"""Tables of markers, as R, GAPIT, rMVP, rrBLUP, mrMLM, GWASpoly, GEMMA and PLINK write them."""
