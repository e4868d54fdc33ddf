"""How a column of text or dates is read: see `base`. `forms` chooses among the other modules."""
