"""What users give and store: marks, names, prompts and bundles."""
