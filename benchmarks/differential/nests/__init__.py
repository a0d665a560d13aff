"""Compare rewritten and plain builds of random loop nests."""
