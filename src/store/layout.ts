// Every name under SANDY_HOME, but for those in the other `-layout.ts` files and each agent's state directory.
// Released versions and the bash sandy use these names too, so none may change. `schemas/` has the records' shapes.

import { join } from 'node:path';
import { namesIn } from '../shared/files.ts';
import { sha256 } from '../shared/hash.ts';
import { scratchName } from './durable.ts';
import { ID_HASH } from './identity.ts';

/** The same record lies in SANDY_HOME and in each sandbox's directory. */
const VERSIONS_FILE = '.sandy_versions.json';

/** Directly in SANDY_HOME. */
export const IN_HOME = {
  config: 'config',
  secrets: '.secrets',
  /** What `config` last restricted, in case it is lost. */
  restrictions: 'restrictions.json',
  approvals: 'approvals',
  sandboxes: 'sandboxes',
  checkpoints: 'checkpoints',
  runs: 'run',
  mounts: 'mounts',
  /** One copy of the guest for each build of sandy, named for its hash. */
  guests: 'guest',
  /** The agents that the native engine has installed. */
  installs: 'agents',
  cache: 'cache',
  /** Random. It tells this SANDY_HOME's objects in a cluster from those of another machine with the same path. */
  clusterOwner: 'cluster-owner',
  /** A record for each volume claim that was discarded while its cluster could not be reached. */
  discardedClaims: 'discarded-claims',
  /** Space that sandy gives up when the disk is full. */
  reserve: 'reserve',
  /** The versions of agents and skill packs with which a new sandbox starts. */
  versions: VERSIONS_FILE,
  /** A version of this skill pack that has built. */
  packVersion: (pack: string): string => `.skill_version_${pack}`,
  /** Written and removed at once, to learn whether the disk has room. */
  roomProbe: (pid: number): string => `.room-${pid}`,
} as const;

/** The records in a sandbox's directory. The sandbox sees none of them. */
export const IN_SANDBOX = {
  workspace: 'WORKSPACE.json',
  createdVersion: '.sandy_created_version',
  lastVersion: '.sandy_last_version',
  engine: '.sandy_engine',
  /** What the last launch ran, so that `--gc` keeps it and `--list` can name its agents. */
  lastImage: '.sandy_image.json',
  /** What the engine was last told, from which the next launch gets a head start. */
  lastStart: '.sandy_start.json',
  /** The engine's client that was still removing the last run's container when sandy exited. */
  containerRemover: '.sandy_remover',
  versions: VERSIONS_FILE,
  /** A copy of the file by which a program inside can tell that it is sandboxed. */
  sessionMarker: 'sandy-session.json',
  /** How `--start` was called. */
  startOptions: 'background.json',
  /** What a background supervisor has said since the operator last looked. */
  unreadLog: 'unread.log',
  /** What the agents said and did in the latest run that had any. */
  agentLog: 'agents.jsonl',
  olderAgentLog: 'agents.older.jsonl',
  /** The run's `checkpointed` mark, moved here when its last checkpoint failed, so that a later command takes that. */
  overdueCheckpoint: '.sandy_checkpoint_due',
  /** Hashes of the hints that were shown already. */
  hints: '.sandy_hints',
  allowedHosts: 'allowed-hosts.json',
  egressLog: 'proxy.log',
  egressReport: 'egress.json',
  /** The tokens that the latest run has used, and its budget. */
  usage: 'usage.json',
  telegramOffset: 'telegram-offset.json',
  /** The bash sandy reads this list too, and mounts the target of each line writable. */
  writableSymlinks: '.sandy-approved-symlinks.list',
  readOnlySymlinks: '.sandy-read-only-symlinks.list',
  /** Where changes to protected files may be waiting for `--accept`. */
  pendingPlaces: 'protected.json',
  /** A directory, with one record for each thing that a guard took out of the workspace. */
  setAside: 'set-aside',
  /** Only a task has it. It holds the task's name. */
  task: 'task.json',
  /** A task's copy while it is being made. */
  copyDraft: 'copy.new',
  /** Only a task that has a volume claim has it. */
  cluster: 'cluster.json',
  /** A directory: what the host and that claim last had in common, and files on their way in. */
  clusterSync: 'cluster-sync',
  venvMadeInside: '.venv-made-inside',
  logins: 'logins',
  /** Marks the login in the agent's state directory as what this run got of the host's. */
  lentLogin: (agent: string): string => `logins/${agent}.lent`,
  /** A login that was made inside, moved out of its way. */
  ownLogin: (agent: string): string => `logins/${agent}.own`,
  /** The bash sandy's switch for `STATE_DIRS.bareHandoff`. */
  bareHandoffEnabled: '.handoff-enabled',
  /** The bash sandy leaves it when it builds a project's image. */
  bashProjectImage: '.project_build_hash',
  /** What the migration from the bash sandy's first layout had no other place for. */
  firstLayoutBackup: '.v1-backup',
} as const;

/** The directories in a sandbox's directory that are mounted, and so hold whatever the agent has put there. */
export const STATE_DIRS = {
  cache: 'cache',
  pnpmStore: 'pnpm-store',
  pip: 'pip',
  uv: 'uv',
  npm: 'npm-global',
  go: 'go',
  cargo: 'cargo',
  venv: 'venv',
  /** A task's copy of the workspace. */
  copy: 'copy',
  /** Its copy of the git directory, if that lies outside the workspace. */
  gitCopy: 'copy.git',
  /** The records of the sandbox's `git` wrapper. */
  git: 'git',
  /** `inbox` and `outbox`, for a relay of the user's own. */
  bareHandoff: 'handoff',
} as const;

/** By the directory of the workspace: the name, in the sandbox's directory, of the copy that is mounted over it. */
export const OVERLAY_DIRS = {
  '.claude/commands': 'workspace-commands',
  '.claude/agents': 'workspace-agents',
  '.claude/plugins': 'workspace-plugins',
  '.gemini/commands': 'workspace-gemini-commands',
  '.gemini/extensions': 'workspace-gemini-extensions',
} as const;

/** Given the path of an overlay's copy. */
export const BESIDE_OVERLAY = {
  /** What the copy and the host's directory last had in common. */
  base: (copy: string): string => `${copy}.json`,
  /** The agent's versions of files that the host changed too. */
  conflicts: (copy: string): string => `${copy}.set-aside`,
} as const;

/** In `IN_SANDBOX.clusterSync`, for the directory at this path below the sandbox's. */
export const IN_CLUSTER_SYNC = {
  base: (folder: string): string => `${encodeURIComponent(folder)}.json`,
  /** What a fetch has changed since the base was saved. */
  journal: (folder: string): string => `${encodeURIComponent(folder)}.jsonl`,
  draft: (folder: string): string => `${encodeURIComponent(folder)}.draft`,
} as const;

/** In a run's directory. */
export const IN_RUN = {
  record: 'run.json',
  /** The record's name once nothing is left to do but remove the directory. */
  spentRecord: 'run.spent',
  /** Names the engine, and is there only until the guest may get its first order. So while it is, no agent has run. */
  starting: 'starting',
  controlSocket: 'operator.sock',
  /** Where the `--update-sessions` with this pid waits for the process that does its work. */
  updaterSocket: (pid: number): string => `update-${pid}.sock`,
  /** A second copy of the sandbox's, since nothing else could tell a lost one from none. */
  startOptions: 'background.json',
  /** The state of the protected paths at launch. */
  baseline: 'baseline.json',
  /** Marks a run that began with a checkpoint. */
  checkpointed: 'checkpointed',
  /** Copies of the protected files that a mount cannot guard. */
  originals: 'originals',
  /** Hosts and ports that were opened after the launch. */
  gatewayAdditions: 'gateway.json',
  /** The mount points that were made in the user's directories, to be removed at exit. */
  mountPoints: 'stubs',
  // The rest are the native engine's.
  sandboxEnded: 'ended',
  sandboxInfo: 'bubblewrap.json',
  seccompFilter: 'filter',
  cgroups: 'cgroups',
  installsInUse: 'installs',
  etcSnapshotInUse: 'etc-snapshot',
  agentScripts: 'agent-scripts',
} as const;

/** In the directory of what one run mounts. */
export const IN_MOUNTS = {
  generatedFiles: 'files',
  link: 'link',
  /** The engine reads it, and the sandbox does not see it. */
  seccompProfile: 'seccomp.json',
  /** Mounted as `/home`, where that must hold symlinks. */
  home: 'home',
  /** Covers hidden directories. */
  empty: 'empty',
  /** A copy of a `.sandy` directory, less its secrets. */
  settingsCopy: (index: number): string => `settings-${index}`,
} as const;

/** In the cache. */
export const IN_CACHE = {
  buildContext: 'build',
  buildLock: 'build.lock',
  pushLock: 'push.lock',
  npm: 'npm',
  etcSnapshots: 'etc',
  /** One empty file for each project image of the bash sandy's that `--gc` may remove. */
  bashImages: 'bash-images',
  engineProbe: (engine: string): string => `${engine}.json`,
  /** The result of a slow look at the host's programs or `/etc`. */
  hostSurvey: (name: string): string => `${name}.json`,
  latestVersion: (agentOrPack: string): string => `latest-${agentOrPack}.json`,
  npmCertificates: (hash: string): string => `npm-ca-${hash}.pem`,
  /** A directory for one command. Its name is a draft's, so that `--gc` removes it after a kill. */
  scratch: (purpose: string): string => purpose + scratchName(),
} as const;

export function sandboxesDir(home: string): string {
  return join(home, IN_HOME.sandboxes);
}

/** What a sandbox keeps between runs. Folders below it are mounted; this one never is. */
export function sandboxDir(home: string, id: string): string {
  return join(sandboxesDir(home), id);
}

export function lockDir(home: string, id: string): string {
  return join(sandboxesDir(home), `.${id}.lock`);
}

/** The id of the sandbox that this entry of `sandboxes/` locks, if it is a lock. */
export function sandboxLockedBy(entry: string): string | undefined {
  return /^\.(.+)\.lock$/.exec(entry)?.[1];
}

export function runsDir(home: string): string {
  return join(home, IN_HOME.runs);
}

/** The records of one run, and the operator's socket. Nothing in it is mounted. */
export function runDir(home: string, id: string): string {
  return join(runsDir(home), id);
}

/**
 * What one run mounts: generated files and the link's socket. No two runs share the name, because Docker Desktop's file
 * sharing goes stale for a folder that is deleted and made again, and for all below it.
 */
export function mountsDir(home: string, id: string, runId: string): string {
  return join(home, IN_HOME.mounts, `${mountsPrefix(id)}${runId}`);
}

/** Those that any run of the sandbox has left. */
export function mountsDirsOf(home: string, id: string): string[] {
  const mounts = join(home, IN_HOME.mounts);
  return namesIn(mounts).flatMap((name) => (name.startsWith(mountsPrefix(id)) ? [join(mounts, name)] : []));
}

function mountsPrefix(id: string): string {
  return `${sha256(id).slice(0, 16)}-`;
}

/** What can be deleted at any time, at the cost of a slower launch. */
export function cacheDir(home: string): string {
  return join(home, IN_HOME.cache);
}

export function approvalsDir(home: string): string {
  return join(home, IN_HOME.approvals);
}

export function approvalFile(home: string, kind: string, workspace: string): string {
  return join(approvalsDir(home), `${kind}-${sha256(workspace).slice(0, 16)}.list`);
}

/** The approvals of every kind that a sandbox has. Where its workspace is not known, its id has half of the hash. */
export function approvalFilesOf(home: string, id: string, workspace: string | undefined): string[] {
  const hash = workspace ? sha256(workspace).slice(0, 16) : `${ID_HASH.exec(id)?.[1]}[0-9a-f]{8}`;
  const ending = new RegExp(`-${hash}\\.list$`);
  return namesIn(approvalsDir(home)).flatMap((name) => (ending.test(name) ? [join(approvalsDir(home), name)] : []));
}

export function guestsDir(home: string): string {
  return join(home, IN_HOME.guests);
}

export function guestDir(home: string, hash: string): string {
  return join(guestsDir(home), hash);
}

export function installsDir(home: string): string {
  return join(home, IN_HOME.installs);
}

/** A symlink to the current install of an agent, which lies beside it as `LINK.TIME`. `hash` is of the install's inputs. */
export function installLink(home: string, agent: string, hash: string): string {
  return join(installsDir(home), `${agent}-${hash.slice(0, 16)}`);
}

export function installsLock(home: string): string {
  return join(installsDir(home), '.lock');
}
