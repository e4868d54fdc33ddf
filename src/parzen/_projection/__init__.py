"""The statistics behind the Patrick-Fischer projection: whiten, start, climb, choose the order."""
