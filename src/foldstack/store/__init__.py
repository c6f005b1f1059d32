"""What a competition keeps on disk."""
