"""Instance-based transfer learning: a service, its client and a library."""
