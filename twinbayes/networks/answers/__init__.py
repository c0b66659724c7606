"""What a fitted model answers: predictions, explanations, queries, descriptions and exports."""
