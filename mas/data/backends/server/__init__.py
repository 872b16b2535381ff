"""What all database servers share. An engine adds its connection, dialect, catalogue and guard."""
