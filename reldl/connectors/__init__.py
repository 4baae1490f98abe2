"""Sources. Each connector gives Arrow tables and the keys that the source declares."""
