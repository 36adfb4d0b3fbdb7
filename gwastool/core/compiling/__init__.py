"""How kernels are compiled, cached and vectorised."""
