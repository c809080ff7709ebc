"""The service: reading files, storage, jobs, HTTP, and the client and commands over it."""
