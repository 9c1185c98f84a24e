"""How far rounding alone could move a case's results."""
