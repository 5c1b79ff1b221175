"""A route for posteriors of few dimensions and no simple shape, such as spikes on a slab."""
