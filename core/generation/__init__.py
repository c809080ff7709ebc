"""Instance generation: new rows and new images for the target."""
