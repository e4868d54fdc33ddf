"""How odd a row is, and why.

A row is looked at in three *views*: the density of the other rows around it
(`_model/typicality.py`), the distance to its nearest ones (`neighbours.py`), and its least likely
cell, given the others (`cells.py`). The last two see the columns as `taming.py` scales them.
`oddness.py` makes one score of the three, and `reasons.py` shares it out among the columns.
"""
