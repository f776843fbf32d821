// Copies what no checkpoint has from the workspace into a new task, sharing its blocks where the disk can.
import { chmodSync, closeSync, constants, copyFileSync, mkdirSync, type Stats, symlinkSync, utimesSync } from 'node:fs';
import { dirname } from 'node:path';
import { locate, type Place, split } from '../checkpoints/place.ts';
import { below, nameOf } from '../checkpoints/trees.ts';
import * as untrusted from '../untrusted/index.ts';

/** `path` is a file or a directory of `source`, and `target` is where it goes. No link is followed. */
export function copyUncovered(source: Place, path: string, target: string, isHidden: (path: string) => boolean): void {
  const copyFrom = (folder: string, into: string, only?: string): void => {
    const reader = new untrusted.FolderReader(...split(source, folder));
    const folders: [name: string, stats: Stats][] = [];
    try {
      if (!reader.isOpen) return;
      mkdirSync(untrusted.systemPath(into), { recursive: true });
      untrusted.statEach(locate(source, folder), (name, stats) => {
        if ((only !== undefined && name !== only) || isHidden(below(folder, name))) return;
        if (stats.isDirectory()) folders.push([name, stats]);
        else copyLeaf(reader, name, stats, untrusted.systemPath(`${into}/${name}`));
      });
    } finally {
      reader.close();
    }
    for (const [name] of folders) copyFrom(below(folder, name), `${into}/${name}`);
  };
  copyFrom(path.slice(0, Math.max(0, path.lastIndexOf('/'))), dirname(target), nameOf(path));
}

function copyLeaf(reader: untrusted.FolderReader, name: string, stats: Stats, target: string | Buffer): void {
  const text = stats.isSymbolicLink() ? reader.link(name) : undefined;
  if (text) symlinkSync(text, target);
  const file = stats.isFile() ? reader.open(name) : undefined;
  if (!file) return;
  try {
    const flags = constants.COPYFILE_FICLONE | constants.COPYFILE_EXCL;
    copyFileSync(untrusted.pathOfOpenFile(file.descriptor), target, flags);
  } finally {
    closeSync(file.descriptor);
  }
  chmodSync(target, stats.mode & 0o777);
  // Build tools go by these times.
  utimesSync(target, stats.atime, stats.mtime);
}
