"""Mapping, diagnosing and revising clauses."""
