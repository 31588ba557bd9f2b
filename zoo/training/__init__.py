"""The one trainer, its optimisers and its run folder."""
