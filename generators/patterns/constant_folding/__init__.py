"""The folds and simplifications of constant_folding.cc."""
