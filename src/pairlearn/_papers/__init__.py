"""The methods of Xu et al. (2019) and Bao et al. (2022), and the rivals that they test."""
