"""One module per suite, each with ``PROBLEMS``, ``SAMPLERS`` and ``run(options)``."""
