"""The mean of a label over the target's rows, and over each of its segments."""
