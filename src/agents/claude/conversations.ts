import { lstatSync, symlinkSync } from 'node:fs';
import { makeFolder, namesIn } from '../../shared/files.ts';

const MAX_NAME_LENGTH = 255;

/**
 * Claude Code files conversations in a folder named for the workspace's path. They stay under the mapped path's
 * name, where the bash sandy looks, and the name of the real path is a symlink to it. So are those of subfolders.
 */
export function shareMappedFolders(parent: string, name: string, mappedName: string): void {
  if (name === mappedName || Math.max(name.length, mappedName.length) > MAX_NAME_LENGTH) return;
  const isTaken = (entry: string): boolean => lstatSync(`${parent}/${entry}`, { throwIfNoEntry: false }) !== undefined;
  const isFolder = (entry: string): boolean => lstatSync(`${parent}/${entry}`).isDirectory();
  if (!isTaken(mappedName)) makeFolder(`${parent}/${mappedName}`);
  for (const mapped of namesIn(parent).filter((entry) => entry.startsWith(mappedName) && isFolder(entry))) {
    const link = name + mapped.slice(mappedName.length);
    if (link.length <= MAX_NAME_LENGTH && !isTaken(link)) symlinkSync(mapped, `${parent}/${link}`);
  }
}
