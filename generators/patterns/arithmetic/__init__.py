"""The stages of arithmetic_optimizer.cc."""
