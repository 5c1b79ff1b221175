"""What a Catalogue is made of, and what its methods call."""
