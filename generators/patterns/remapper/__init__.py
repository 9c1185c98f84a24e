"""The fusions of remapper.cc."""
