"""What each kind of result puts in a saved file, and how it is made again from that."""
