"""Is it the optimizer? The answer for saved models, functions and cases."""
