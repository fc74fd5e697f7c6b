"""What a voxel looks like in its surroundings, and the classifiers that learn from that."""
