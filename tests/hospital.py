"""Generated DICOM series, with the faults that real exports have."""

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid


def item(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset


def write_image(path, pictures, kind=uid.SecondaryCaptureImageStorage, **tags):
    """Write one file of ``pictures``, indexed ([frame,] row, column), with only the attributes given."""
    dataset = item(SOPClassUID=kind, SeriesInstanceUID="1.2.3", StudyInstanceUID="1.2", Modality="OT")
    dataset.file_meta = FileMetaDataset(item(TransferSyntaxUID=uid.ExplicitVRLittleEndian))
    dataset.set_pixel_data(np.ascontiguousarray(pictures), "MONOCHROME2", 8 * pictures.itemsize)
    dataset.update(tags)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def write_contours(path, structures, frame_uid="1.9", series_uid="1.8"):
    """Write an RTSTRUCT as another program would. Each name has contours: a type, and points in LPS mm."""
    study = item(RTReferencedSeriesSequence=[item(SeriesInstanceUID=series_uid)])
    dataset = item(
        SOPClassUID=uid.RTStructureSetStorage,
        SOPInstanceUID=uid.generate_uid(),
        ReferencedFrameOfReferenceSequence=[item(RTReferencedStudySequence=[study])],
        StructureSetROISequence=[],
        ROIContourSequence=[],
    )
    for number, (name, contours) in enumerate(structures.items(), 1):
        region = item(ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID=frame_uid)
        drawn = [
            item(ContourGeometricType=kind, ContourData=np.round(points, 4).ravel().tolist())
            for kind, points in contours
        ]
        dataset.StructureSetROISequence.append(region)
        dataset.ROIContourSequence.append(item(ReferencedROINumber=number, ContourSequence=drawn))
    dataset.file_meta = FileMetaDataset(item(TransferSyntaxUID=uid.ImplicitVRLittleEndian))
    dataset.save_as(path, enforce_file_format=True)
    return path


def write_series(folder, array, spacing=(0.7, 0.8), heights=None, tilt=0.0, slopes=None, prefix="IM", **tags):
    """Write ``array``, indexed (column, row, slice), under shuffled names. Returns the paths by slice."""
    folder.mkdir(parents=True, exist_ok=True)
    count = array.shape[2]
    heights = 2.0 * np.arange(count) if heights is None else heights
    shared = {
        "SOPClassUID": uid.CTImageStorage,
        "StudyInstanceUID": uid.generate_uid(),
        "SeriesInstanceUID": uid.generate_uid(),
        "FrameOfReferenceUID": uid.generate_uid(),
        "Modality": "CT",
        "SeriesNumber": 3,
        "PatientName": "Doe^Jane",
        "PatientID": "P0042",
        "StudyDate": "20200102",
        "StudyTime": "030405",
        "StudyID": "1",
        "PixelSpacing": [f"{size:.10g}" for size in spacing[::-1]],
        "SliceThickness": 2,
        "ImageOrientationPatient": [
            f"{part:.8f}" for part in (1, 0, 0, 0, np.cos(np.radians(tilt)), -np.sin(np.radians(tilt)))
        ],
    } | tags
    paths = [folder / f"{prefix}{number}" for number in np.random.default_rng(1).permutation(count)]
    for number, path in enumerate(paths):
        dataset = Dataset()
        dataset.update({keyword: value for keyword, value in shared.items() if value is not None})
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        dataset.ImagePositionPatient = [-31.5, 12.25, f"{40 + heights[number]:.6g}"]
        if slopes is not None:
            dataset.RescaleSlope, dataset.RescaleIntercept = slopes[number], -1024
        dataset.set_pixel_data(np.ascontiguousarray(array[..., number].T), "MONOCHROME2", 8 * array.itemsize)
        dataset.save_as(path, enforce_file_format=True)
    return paths
