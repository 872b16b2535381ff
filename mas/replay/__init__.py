"""Taking a stored run's turns again, to verify it or to fork it."""
