import { join, relative } from 'node:path';
import * as untrusted from '../untrusted/index.ts';
import { isDotGit, isGitFolder, isHead } from '../workspace/git/folders.ts';
import { foldName, ignoresCase } from '../workspace/spellings.ts';
import { hideMatcher } from './hide.ts';
import { ToolFileFinder } from './tool-files.ts';

/** Absolute paths, from one pass over a tree. */
export interface Scan {
  links: string[];
  /** Folders that hold a `.git`. */
  workTrees: string[];
  bareFolders: string[];
  /** Each `.sandy`, since a folder below may be a workspace too. */
  settingsFolders: string[];
  hidden: string[];
  /** Paths whose names match the first part of a pattern in `HOST_TOOLS`. */
  toolEntries: string[];
  ignoresCase: boolean;
}

export const KERNEL_FOLDERS = ['/proc', '/sys', '/dev'];

/** Installed packages are many, and would make every launch slow. */
export function isPackageFolder(name: string): boolean {
  return name === 'node_modules' || name.startsWith('.venv');
}

export function scanTree(root: string, { home, hide }: { home: string; hide: string[] }): Scan {
  const lists = { links: [], workTrees: [], bareFolders: [], settingsFolders: [], hidden: [], toolEntries: [] };
  const scan: Scan = { ...lists, ignoresCase: ignoresCase(root) };
  // A name with an accent may be stored composed or not, whatever the user typed.
  const fold = scan.ignoresCase ? foldName : (name: string): string => name.normalize('NFC');
  const isHidden = hide.length > 0 ? hideMatcher(hide.map(fold)) : undefined;
  const tools = ToolFileFinder.forDisk(scan.ignoresCase);
  const closed = new Set([home, ...KERNEL_FOLDERS]);
  const enters = (name: string, parent: string): boolean =>
    !isDotGit(name) && !isPackageFolder(name) && !closed.has(parent === '/' ? `/${name}` : `${parent}/${name}`);
  for (const { folder, entries = [] } of untrusted.walk(root, enters)) {
    const below = isHidden && folder !== root ? `${relative(root, folder)}/` : '';
    for (const entry of entries) {
      const { name } = entry;
      // Also when it is hidden, or a workspace's SANDY_HIDE could free the hooks and includes that it names.
      if (isDotGit(name)) scan.workTrees.push(folder);
      if (tools.begins(name)) scan.toolEntries.push(join(folder, name));
      if (isHidden?.(fold(below + name))) {
        scan.hidden.push(join(folder, name));
        closed.add(join(folder, name));
      } else if (isDotGit(name)) continue;
      else if (name.length === 6 && fold(name) === '.sandy') scan.settingsFolders.push(join(folder, name));
      else if (isHead(entry) && isGitFolder(folder)) scan.bareFolders.push(folder);
      else if (entry.isSymbolicLink() && !isPackageFolder(name)) scan.links.push(join(folder, name));
    }
  }
  return scan;
}
