"""From comparisons to values.

The model has three equations. For an item with the features x:

    z = s(x) + b + ε(x)                      the latent value that judges agree on
    t = r·z + √(1 − r²)·e                    the true latent value
    y = F⁻¹(G(t))                            the value, in the target's units

s is the blend's score, b the level of the items that this one was compared among, and
ε ~ N(0, ρ) is the item's own part. r is the judges' validity, which is 1 unless labels or the user
say less. G is the distribution of t over all rows, and F is the target.

`fit.finish` goes through them in that order:

| Step | Files |
| --- | --- |
| z, for the compared items | `posterior`, by `expectation_propagation`, with `controls` |
| z, for every row | `consensus`, with `communities` for b and `spread` for ε(x) |
| F | `scale`, with `drift` |
| t, by the labels | `calibration`, with `validity`, `representativeness` and `correction` |
| y | `forecast`, through the `link`; and `grid_propagation` for ratings |
"""
