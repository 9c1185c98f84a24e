"""How much of Grappler a case reaches: its machine code, and its rewrites."""
