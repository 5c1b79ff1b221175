"""Run exact chains on a proposal, and judge them."""
