"""The experiments of Xu et al. (2019) and Bao et al. (2022). `make reproduce` runs them."""
