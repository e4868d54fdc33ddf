"""What users see: plots, printed tables and progress bars."""
