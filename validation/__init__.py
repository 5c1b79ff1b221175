"""Problems with known answers, and the harness that holds every method against them."""
