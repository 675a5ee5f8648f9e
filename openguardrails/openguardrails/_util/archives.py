"""The names in a tar or zip file."""

from collections.abc import Iterator


def member_names(path: str, unpacked_bytes: int) -> Iterator[str]:
    """A compressed tar file has to be unpacked to be listed. Raises OverflowError past that many bytes."""
    import tarfile
    import zipfile

    if tarfile.is_tarfile(path):  # first, since a tar file may end in a zip file
        with open(path, "rb") as file, tarfile.open(fileobj=file) as archive:
            for member in archive:
                yield member.name
                if archive.fileobj is not file and archive.offset > unpacked_bytes:
                    raise OverflowError
    else:
        with zipfile.ZipFile(path) as zipped:
            yield from zipped.namelist()
