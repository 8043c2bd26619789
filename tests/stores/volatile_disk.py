"""Records the system calls that change a folder, and works out what a power cut could leave of them.

The file system that it stands for:

- Flushing a file makes its bytes last, and not its name. Flushing a folder makes the names last that were
  made in it, moved into it or removed from it.
- Any of the other changes to names may be lost, in any order. But a rename is whole or absent, and changes
  to one name reach the disk in order.
- Of a file's unflushed writes, the earlier ones outlast the later. The last to survive may be torn, or may
  end in zeros.
- One thing is promised beyond POSIX, unless the disk is `lax`: the name of a new file that has been flushed
  reaches the disk no later than what is then written to another file in that folder.

A lax disk may also leave zeros in place of a write, and keep later ones.
"""

import contextlib
import itertools
import os
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from turnkeep._stores import disk


class Write(NamedTuple):
    """With no data, it sets the file's size."""

    node: int
    offset: int
    data: bytes | None


class Naming(NamedTuple):
    """A name is a folder's node and an entry in it. Making has no `old` one, and removing no `new`."""

    node: int
    old: tuple[int, str] | None
    new: tuple[int, str] | None

    @property
    def names(self):
        return {self.old, self.new} - {None}


class Flush(NamedTuple):
    node: int


class Recorder:
    """Each file and folder is a node, and the root is node 0. What is there at first counts as flushed."""

    def __init__(self, root):
        self.calls, self.folders, self._nodes, self._numbers = [], set(), {}, itertools.count()
        self.folders.add(self._new_node(os.stat(root)))
        for path in sorted(Path(root).rglob("*")):
            self._made(str(path))
            if path.is_file():
                self.calls.append(Write(self.calls[-1].node, 0, path.read_bytes()))
        self.calls += map(Flush, self._nodes.values())

    def _new_node(self, status):
        # The real file system uses an inode's number again.
        node = self._nodes[status.st_dev, status.st_ino] = next(self._numbers)
        return node

    def _node(self, file, dir_fd=None):
        status = os.stat(file, dir_fd=dir_fd)
        return self._nodes[status.st_dev, status.st_ino]

    def _name(self, path, dir_fd=None):
        folder, name = os.path.split(path)
        return self._node(folder or dir_fd), name

    def _made(self, path):
        self.calls.append(Naming(node := self._new_node(os.stat(path)), None, self._name(path)))
        if os.path.isdir(path):
            self.folders.add(node)

    def _open(self, real, path, flags, *arguments, **options):
        new = flags & os.O_CREAT and not os.path.lexists(path)
        descriptor = real(path, flags, *arguments, **options)
        if new:
            self._made(path)
        elif flags & os.O_TRUNC:
            self.calls.append(Write(self._node(descriptor), 0, None))
        return descriptor

    def _mkdir(self, real, path, mode):
        real(path, mode)
        self._made(path)

    def _write(self, real, descriptor, data):
        count = real(descriptor, data)
        offset = os.lseek(descriptor, 0, os.SEEK_CUR) - count
        self.calls.append(Write(self._node(descriptor), offset, bytes(data[:count])))
        return count

    def _truncate(self, real, file, size):
        real(file, size)
        self.calls.append(Write(self._node(file), size, None))

    def _rename(self, real, old, new):
        real(old, new)
        self.calls.append(Naming(self._node(new), self._name(old), self._name(new)))

    def _remove(self, real, path, *, dir_fd=None):
        node = self._node(path, dir_fd)
        real(path, dir_fd=dir_fd)
        self.calls.append(Naming(node, self._name(path, dir_fd), None))

    def _flush(self, real, descriptor):
        self.calls.append(Flush(self._node(descriptor)))

    @contextlib.contextmanager
    def recording(self, before=lambda: None):
        """`before` is called ahead of each call that may change something."""

        def watched(watcher, real):
            def call(*arguments, **options):
                if watcher != self._open or arguments[1] & os.O_CREAT:
                    before()
                return watcher(real, *arguments, **options)

            return call

        watchers = {"open": self._open, "mkdir": self._mkdir, "write": self._write}
        watchers |= dict.fromkeys(["truncate", "ftruncate"], self._truncate)
        watchers |= dict.fromkeys(["rename", "replace"], self._rename)
        watchers |= dict.fromkeys(["unlink", "rmdir"], self._remove)
        with (
            mock.patch.multiple(
                os, **{name: watched(one, getattr(os, name)) for name, one in watchers.items()}
            ),
            mock.patch.object(disk, "flush", watched(self._flush, None)),
        ):
            yield


class VolatileDisk:
    """Takes the calls one at a time. An image is each path with its bytes, or with None for a folder."""

    def __init__(self, folders, lax=False):
        self._folders, self._lax = folders, lax
        self._names, self._contents, self._unflushed = {}, {}, []

    def take(self, call):
        if type(call) is not Flush or call.node not in self._folders:
            self._unflushed.append(call)
        if type(call) is Flush:
            lasting = self._with_earlier(at for at, one in enumerate(self._unflushed) if _covers(call, one))
            _apply([self._unflushed[at] for at in sorted(lasting)], self._names, self._contents)
            left = [one for at, one in enumerate(self._unflushed) if at not in lasting]
            # A file's flush is of interest for as long as its name has had none.
            new = {one.node for one in left if type(one) is Naming and one.old is None}
            self._unflushed = [one for one in left if type(one) is not Flush or one.node in new]

    def _with_earlier(self, chosen):
        """Adds the earlier changes to the same names."""
        chosen, names = set(chosen), set()
        for at, call in reversed(list(enumerate(self._unflushed))):
            if type(call) is Naming and (at in chosen or names & call.names):
                chosen.add(at)
                names |= call.names
        return chosen

    def with_nothing_lost(self):
        return self._image(self._unflushed)

    def with_only_the_flushed(self):
        return self._image([])

    def with_some_lost(self, chance):
        calls, kept = list(enumerate(self._unflushed)), {}
        for node in sorted({call.node for _, call in calls if type(call) is Write}):
            writes = [(at, call) for at, call in calls if type(call) is Write and call.node == node]
            kept |= self._surviving(writes, chance)
        share = chance.choice([0.1, 0.5, 0.9])
        chosen = [at for at, call in calls if type(call) is Naming and chance.random() < share]
        chosen += [] if self._lax else self._promised(kept)
        kept |= {at: self._unflushed[at] for at in self._with_earlier(chosen)}
        return self._image([kept[at] for at in sorted(kept)])

    def _surviving(self, writes, chance):
        kept = dict(writes[: chance.choice([len(writes), chance.randint(0, len(writes))])])
        if kept and chance.random() < 0.4:
            at = chance.choice(list(kept)) if self._lax else max(kept)
            # A single byte cannot be torn.
            if (data := kept[at].data) and len(data) > 1:
                start = data[: chance.randrange(len(data))]
                kept[at] = kept[at]._replace(data=chance.choice([start, start.ljust(len(data), b"\0")]))
        return kept

    def _promised(self, writes):
        """The new names that cannot have been lost, if those writes were not."""
        calls = list(enumerate(self._unflushed))
        made = {call.node: at for at, call in calls if type(call) is Naming and call.old is None}
        folder_of = {node: name[0] for name, node in self._names.items()}
        folder_of |= {node: self._unflushed[at].new[0] for node, at in made.items()}
        return [
            made[call.node]
            for at, call in calls
            if type(call) is Flush
            and any(
                later > at and folder_of.get(one.node) == folder_of[call.node]
                for later, one in writes.items()
            )
        ]

    def _image(self, calls):
        names, contents, entries = dict(self._names), dict(self._contents), {}
        _apply(calls, names, contents)
        for (folder, name), node in sorted(names.items()):
            entries.setdefault(folder, []).append((name, node))

        def under(folder, prefix):
            for name, node in entries.get(folder, ()):
                yield prefix + name, None if node in self._folders else contents.get(node, b"")
                yield from under(node, f"{prefix}{name}/")

        return dict(under(0, ""))


def _covers(flush, call):
    if type(call) is Naming:
        return (call.new or call.old)[0] == flush.node
    return type(call) is Write and call.node == flush.node


def _apply(calls, names, contents):
    for call in calls:
        if type(call) is Naming:
            names.pop(call.old, None)
            if call.new:
                names[call.new] = call.node
        elif type(call) is Write:
            old = contents.get(call.node, b"")
            rest = b"" if call.data is None else call.data + old[call.offset + len(call.data) :]
            contents[call.node] = old[: call.offset].ljust(call.offset, b"\0") + rest


def image_of(root):
    image = {}
    for entry in os.scandir(root):
        image[entry.name] = None if entry.is_dir() else disk.read(entry.path)
        if entry.is_dir():
            image |= {f"{entry.name}/{name}": data for name, data in image_of(entry.path).items()}
    return image


def lay_out(image, root):
    """Makes a folder equal to an image. Most of it is as in the image before, and is left alone."""
    found = image_of(root)
    for name in sorted(found.keys() - image.keys(), reverse=True):
        (os.rmdir if found[name] is None else os.unlink)(f"{root}/{name}")
    for name, data in image.items():
        if name not in found or found[name] != data:
            os.mkdir(f"{root}/{name}") if data is None else disk.write(f"{root}/{name}", data, False)
