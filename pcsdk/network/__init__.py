"""One pass of the network: its window, its token and its peaks."""
