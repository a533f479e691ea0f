"""The `files` driver: the files of a local folder or an S3 bucket, as the entity `file`."""

from .driver import FilesDriver

__all__ = ["FilesDriver"]
