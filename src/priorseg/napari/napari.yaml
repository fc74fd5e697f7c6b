name: priorseg
display_name: priorseg
contributions:
  commands:
    - id: priorseg.reader
      title: Read a medical image
      python_name: priorseg.napari.layers:reader
    - id: priorseg.phantom
      title: Make the synthetic CT
      python_name: priorseg.napari.layers:sample_ct
    - id: priorseg.mr_slice
      title: Open the MR slice
      python_name: priorseg.napari.layers:sample_mr
    - id: priorseg.panel
      title: Outline and train
      python_name: priorseg.napari.panel:Panel
  readers:
    - command: priorseg.reader
      accepts_directories: true
      filename_patterns:
        ["*.nii", "*.nii.gz", "*.nrrd", "*.nhdr", "*.mha", "*.mhd", "*.hdr", "*.dcm", "*.zip",
         "*.png", "*.jpg", "*.jpeg", "*.tif", "*.tiff"]
  sample_data:
    - command: priorseg.phantom
      key: ct
      display_name: Synthetic abdominal CT
    - command: priorseg.mr_slice
      key: mr
      display_name: Abdominal MR slice
  widgets:
    - command: priorseg.panel
      display_name: Outline and train
