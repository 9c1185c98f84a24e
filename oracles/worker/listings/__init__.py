"""What the optimizers made of a case, read from their own dumps, in a form that two builds can share."""
