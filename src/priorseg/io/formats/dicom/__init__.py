"""DICOM: series and multi-frame files as scans, and SEG and RTSTRUCT as labels."""
