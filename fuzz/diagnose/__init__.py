"""Is it the optimizer? The answer for a whole script, from running it with passes on and off."""
