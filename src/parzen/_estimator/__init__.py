"""What estimators share: changes that are all or nothing, lazy blocks, and saved formats."""
