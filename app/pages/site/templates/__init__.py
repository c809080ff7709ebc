"""The pages of the application, and the controls that they share."""
