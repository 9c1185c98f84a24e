"""A campaign: one coordinator hands batches and triage to jobs, and owns all that they bring back."""
