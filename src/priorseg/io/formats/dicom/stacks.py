"""Sorting DICOM files into stacks of like frames, and choosing one."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from priorseg.errors import InputError, NeedsChoice
from priorseg.image.grid import by
from priorseg.io.formats.dicom.frames import Frame
from priorseg.io.formats.dicom.header import Header
from priorseg.io.formats.dicom.volumes import acquisitions
from priorseg.io.names import on_one_line

_ALIKE = 2e-3  # between the direction cosines, or the pixel sizes, of one stack's frames


@dataclass
class Stack:
    """The frames of a series that share size, orientation, echo and pass. ``key`` names it in a list."""

    uid: str
    key: str
    modality: str
    description: str
    is_localiser: bool
    frames: list[Frame] = field(default_factory=list)

    def takes(self, frame: Frame) -> bool:
        first = self.frames[0]
        if not (frame.position and first.position):
            return frame.path == first.path  # pictures with no place are no slices of each other
        pairs = zip(first.directions + first.spacing, frame.directions + frame.spacing, strict=False)
        return (first.shape, first.echo) == (frame.shape, frame.echo) and all(
            abs(one - other) < _ALIKE for one, other in pairs
        )

    def answers_to(self, pattern: str | int) -> bool:
        """Whether this is its key, its number or its UID, or else a pattern for its description."""
        text = str(pattern).casefold()
        if text.replace(".", "").isdecimal():
            return text in (self.key, self.key.partition(".")[0], self.uid)
        return text in self.description.casefold() or fnmatchcase(self.description.casefold(), text)

    def __str__(self) -> str:
        first = self.frames[0]
        echo = f", echo {first.echo[-1]:g}" if first.echo else ""
        return (
            f"{self.key:>7}  {self.modality} {by((*first.shape, len(self.frames)))}{echo}  {self.description}"
        )


def stacks_of(headers: Iterable[Header]) -> list[Stack]:
    """The stacks, in order of series number. Where several share a number, their keys run 5.1, 5.2, ..."""
    series: dict[str, list[Stack]] = {}
    by_path = {header.path: header for header in headers}
    for header in by_path.values():
        uid = header.text("SeriesInstanceUID")
        known = series.setdefault(uid or header.text("SeriesNumber"), [])
        for frame in header.frames:
            stack = next((each for each in known if each.takes(frame)), None)
            if stack is None:
                number, modality, description, kinds = (
                    on_one_line(header.text(keyword))
                    for keyword in ("SeriesNumber", "Modality", "SeriesDescription", "ImageType")
                )
                stack = Stack(uid, number.lstrip("0") or "0", modality, description, "LOCALIZER" in kinds)
                known.append(stack)
            stack.frames.append(frame)
    stacks = [
        replace(stack, frames=frames)
        for known in series.values()
        for stack in known
        for frames in acquisitions(stack.frames, by_path)
    ]
    stacks.sort(key=lambda stack: (len(stack.key), stack.key, stack.frames[0].echo))
    total, seen = Counter(stack.key for stack in stacks), Counter[str]()
    for stack in (stack for stack in stacks if total[stack.key] > 1):
        seen[stack.key] += 1
        stack.key += f".{seen[stack.key]}"
    return stacks


def choose(stacks: Sequence[Stack], wanted: str | int | None) -> Stack:
    if not stacks:
        raise InputError("It holds no DICOM images. Name a scan's file, or the folder of its series.")
    found = [stack for stack in stacks if wanted is None or stack.answers_to(wanted)]
    found = [stack for stack in found if stack.description.casefold() == str(wanted).casefold()] or found
    if len(found) == 1:
        return found[0]
    cause = f"It holds {len(found)} series" if found else f"It holds no series {wanted!r}"
    choices = {str(stack): stack.key for stack in found or stacks}
    message = "\n".join([f"{cause}. Choose one by its number or description:", *choices])
    raise NeedsChoice(message, "Which series?", "series", choices)
