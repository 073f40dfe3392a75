"""A study's life: validate its files, freeze its plan, amend it, seal it and correct it."""
