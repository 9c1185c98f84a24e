"""The verdict on one case of a user's, which `check` and `diagnose` share."""
