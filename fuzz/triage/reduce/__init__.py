"""The reducer: small passes that propose smaller cases, under one ordering and one budget."""
