"""Reading tables: from any container to the floats that the core reads."""
