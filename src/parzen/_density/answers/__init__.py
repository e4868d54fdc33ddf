"""One file for each kind of question about a fitted density. `kept.py` caches the answers."""
