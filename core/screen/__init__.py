"""What is no feature, and which rows are one unit."""
