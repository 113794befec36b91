"""What a run found: its checks, its verdict and its folder."""
