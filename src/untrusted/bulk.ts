// For reading whole trees, where opening each file from the root down would take too long.
import { closeSync, fstatSync, lstatSync, readdirSync, readlinkSync, type Stats } from 'node:fs';
import { unless } from '../shared/errors.ts';
import { UntrustedPathError } from './error.ts';
import { type HeldFolder, namesOf, openFolder } from './folder.ts';
import { openFile } from './inspect.ts';
import { decodeName, systemPath } from './names.ts';

const GONE = ['ENOENT', 'ENOTDIR'];
const CLOSED = ['EACCES', 'EPERM', 'ENAMETOOLONG', 'ELOOP'];

/**
 * Calls `visit` for each entry of a directory, in the order of their names. False if it cannot be read. As with `walk`,
 * what it finds is only a hint.
 */
export function statEach(folder: string, visit: (name: string, stats: Stats) => void): boolean {
  const read = (): true => {
    let names = unless(GONE, () => readdirSync(systemPath(folder))) ?? [];
    const isPlain = typeof systemPath(folder) === 'string' && !names.some((name) => name.includes('\ufffd'));
    if (!isPlain) names = unless(GONE, () => readdirSync(systemPath(folder), 'buffer'))?.map(decodeName) ?? [];
    for (const name of names.sort()) {
      const path = `${folder}/${name}`;
      const stats = lstatSync(isPlain ? path : systemPath(path), { throwIfNoEntry: false });
      if (stats) visit(name, stats);
    }
    return true;
  };
  return unless([...CLOSED, ...GONE], read) ?? false;
}

/** Reads the entries of one directory. An entry that is missing, closed or of another kind gives `undefined`. */
export class FolderReader {
  private readonly folder: HeldFolder | undefined;

  constructor(root: string, path: string) {
    try {
      this.folder = unless([...GONE, ...CLOSED], () => openFolder(root, namesOf(root, path)));
    } catch (error) {
      if (!(error instanceof UntrustedPathError)) throw error;
    }
  }

  get isOpen(): boolean {
    return this.folder !== undefined;
  }

  /** Opens a regular file. The caller closes it. */
  open(name: string): { descriptor: number; size: number } | undefined {
    const { folder } = this;
    const descriptor = folder && unless([...GONE, ...CLOSED], () => openFile(folder, name));
    if (descriptor === undefined) return undefined;
    const stats = fstatSync(descriptor);
    if (stats.isFile()) return { descriptor, size: stats.size };
    closeSync(descriptor);
    return undefined;
  }

  stat(name: string): Stats | undefined {
    const { folder } = this;
    return folder && unless([...GONE, ...CLOSED], () => lstatSync(folder.at(name)));
  }

  link(name: string): Buffer | undefined {
    const { folder } = this;
    return folder && unless([...GONE, ...CLOSED, 'EINVAL'], () => readlinkSync(folder.at(name), 'buffer'));
  }

  close(): void {
    this.folder?.close();
  }
}

/** A path from which `copyFile` reads the file that a descriptor has open, whatever has happened to its name. */
export function pathOfOpenFile(descriptor: number): string {
  return `/dev/fd/${descriptor}`;
}
