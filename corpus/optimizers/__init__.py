"""One record for each optimizer: its passes, its rewrites and their switches."""
