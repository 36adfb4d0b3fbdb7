"""Hard diploid calls at two bits each, and the kernels that read them without unpacking."""
