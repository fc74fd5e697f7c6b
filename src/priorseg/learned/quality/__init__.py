"""Quality control: from the features of a result to its confidence and status."""
