"""What a call means: one file for each service in the contract, and the parts of the larger ones."""
