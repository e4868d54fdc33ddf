"""How rows are read: their ties, their clumps, their edges, and bins that stand for them."""
