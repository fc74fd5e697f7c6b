"""Classes of intensity. Methods here work on histograms and tables, not on each voxel's value."""
