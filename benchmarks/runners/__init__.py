"""What runs inside the timed processes: one module per sampler, so each loads only its own."""
