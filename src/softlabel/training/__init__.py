"""`train`: choosing settings, fitting and calibrating, in memory or as a stream."""
