"""`auto` for a target that lies ahead in time: models of the past, judged on the stretches after it."""
