"""How a catalogue is fitted: planned, cut into blocks, and each block together or alone."""
