"""What ops, features and patterns are written with: chance, values and a graph under construction."""
