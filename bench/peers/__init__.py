"""One adapter for each rival. prepare() does what is not timed and returns the call that is."""
