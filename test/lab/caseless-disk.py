"""A disk that ignores case and normalises Unicode, as a Mac's does: caseless-disk.py STORE MOUNT_POINT

Each spelling of a name is a directory entry of its own to the kernel, as in a folder that is shared with a virtual
machine. So a mount on one spelling does not cover another.
"""
import os
import sys
import unicodedata

from fusepy import FUSE, Operations

STORE, MOUNT_POINT = sys.argv[1:]


def folded(name):
    return unicodedata.normalize("NFD", name).casefold()


def stored(path):
    found = STORE
    for name in filter(None, path.split("/")):
        if not os.path.lexists(f"{found}/{name}") and os.path.isdir(found):
            name = next((other for other in os.listdir(found) if folded(other) == folded(name)), name)
        found = f"{found}/{name}"
    return found


def on_path(call):
    return lambda _, path, *rest: call(stored(path), *rest)


class CaselessDisk(Operations):
    chmod, mkdir, rmdir, unlink = map(on_path, [os.chmod, os.mkdir, os.rmdir, os.unlink])
    chown, mknod, readlink, open = map(on_path, [os.lchown, os.mknod, os.readlink, os.open])

    def getattr(self, path, descriptor=None):
        stats = os.fstat(descriptor) if descriptor else os.lstat(stored(path))
        fields = ["ino", "mode", "nlink", "uid", "gid", "size", "blocks", "atime", "mtime", "ctime"]
        return {f"st_{field}": getattr(stats, f"st_{field}") for field in fields}

    def readdir(self, path, _):
        names = [".", "..", *os.listdir(stored(path))]
        return [(name, self.getattr(f"{path}/{name}"), 0) for name in names]

    def create(self, path, mode):
        return os.open(stored(path), os.O_RDWR | os.O_CREAT, mode)

    def read(self, _, size, offset, descriptor):
        return os.pread(descriptor, size, offset)

    def write(self, _, data, offset, descriptor):
        return os.pwrite(descriptor, data, offset)

    def release(self, _, descriptor):
        os.close(descriptor)

    def truncate(self, path, size, _=None):
        os.truncate(stored(path), size)

    def utimens(self, path, times=None):
        os.utime(stored(path), times, follow_symlinks=False)

    def rename(self, old, new):
        os.rename(stored(old), stored(new))

    def symlink(self, path, text):
        os.symlink(text, stored(path))

    def link(self, path, existing):
        os.link(stored(existing), stored(path))


os.umask(0)
UNCACHED = {"attr_timeout": 0, "entry_timeout": 0, "negative_timeout": 0}
FUSE(CaselessDisk(), MOUNT_POINT, foreground=True, nothreads=True, use_ino=True, hard_remove=True, **UNCACHED)
