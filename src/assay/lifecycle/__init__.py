"""A study's life: validate its files, freeze its plan, amend it, seal it and correct it.

`freezing` makes both freezes and amendments. `amendments` holds the rules that can refuse one.
"""
