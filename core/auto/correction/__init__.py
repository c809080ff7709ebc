"""Models corrected on the target's labels."""
