"""The checker: it runs the rules over records, and folds their problems into a verdict."""
