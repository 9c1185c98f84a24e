"""How much of an optimizer a case reaches: its machine code, and its rewrites."""
