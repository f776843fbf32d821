// All host I/O on paths that the agent can write goes through here.
//
// Import it as `* as untrusted`, since `shared/files.ts` has functions of the same names that do follow symlinks.
//
// The functions named `…At` take an absolute path that holds no symlink. `follow`, `stampAt`, `inodeAt`, `statEach` and
// `walk` open no file, and their answers are only hints.
//
// Each of the rest takes a trusted `root` and a relative path. A root is trusted when the agent can replace neither it
// nor any of its parents: a mount's source, or a folder above one. Below the root no link is followed, at any depth.
// An entry that is missing gives `undefined` (or `false`); one of the wrong kind throws `UntrustedPathError`.

export { entriesAt, linkAt, statAt, textAt } from './absolute.ts';
export { FolderReader, pathOfOpenFile, statEach } from './bulk.ts';
export {
  makeFolder,
  makeLink,
  moveAside,
  removeEntry,
  removeTree,
  type SandboxState,
  setMode,
  syncFolderAt,
  unlockFolder,
  writeFileAtomic,
} from './change.ts';
export { type Content, contentAt, fileMode, fingerprint, putContent, putUserContent, SYMLINK_MODE } from './content.ts';
export { type PathProblem, UntrustedPathError } from './error.ts';
export { type Destination, follow, inodeAt, stampAt } from './follow.ts';
export {
  type Entry,
  type EntryKind,
  type EntryStat,
  listAllEntries,
  listEntries,
  readFile,
  readLink,
  readText,
  statEntry,
} from './inspect.ts';
export { decodePath, encodeName, systemPath } from './names.ts';
export { isScratchName, readTree, type TreeSize, treeSize } from './tree.ts';
export { walk } from './walk.ts';
