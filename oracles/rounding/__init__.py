"""How far a right run may lie from the baseline: by rounding, or where an op leaves its result open."""
