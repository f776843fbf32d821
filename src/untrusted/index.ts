// All host I/O on paths that the agent can write goes through here.
//
// Every function takes a trusted `root` and a relative path. A root is trusted when the agent can replace neither it
// nor any of its parents: a mount's source, or a folder above one. Below the root no link is followed, at any depth.
// An entry that is missing gives `undefined` (or `false`); one of the wrong kind throws `UntrustedPathError`.

export {
  makeFolder,
  makeLink,
  moveAside,
  removeEntry,
  removeTree,
  type SandboxState,
  unlockFolder,
  writeFileAtomic,
} from './change.ts';
export { readTree } from './contents.ts';
export { type PathProblem, UntrustedPathError } from './error.ts';
export { type Destination, follow, MAX_PATH_LENGTH, stampAt } from './follow.ts';
export {
  type Entry,
  type EntryKind,
  type EntryStat,
  listEntries,
  readFile,
  readLink,
  readText,
  statEntry,
} from './inspect.ts';
export { type TreeSize, treeSize } from './tree.ts';
export { walk } from './walk.ts';
