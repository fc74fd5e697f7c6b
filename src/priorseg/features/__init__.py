"""What a voxel looks like in its surroundings: maps of a patch, and the probes that read them."""
