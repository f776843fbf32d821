import { existsSync, lstatSync, readlinkSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Context } from '../../host/context.ts';
import { namesIn } from '../../shared/files.ts';
import type { FileMount } from '../../shared/mounts.ts';
import { isWithin } from '../../shared/paths.ts';
import { isSystem, NODE_DIR, SYSTEM_FOLDERS, SYSTEM_PATH } from './system-folders.ts';
import type { SearchPath } from './toolchains.ts';

/** What a native sandbox sees of the host in place of an image, as bubblewrap's arguments. All is read-only. */
export interface SystemView {
  arguments: string[];
  /** These follow the plan's mounts, since some of the symlinks lie in the sandbox's home. */
  lateArguments: string[];
}

export { SYSTEM_PATH } from './system-folders.ts';

const HOMEBREW = '/home/linuxbrew/.linuxbrew';

/** What programs need from /etc. None of it is private. */
const FROM_ETC = [
  ...['alternatives', 'ld.so.cache', 'ld.so.conf', 'ld.so.conf.d', 'localtime', 'os-release', 'debian_version'],
  ...['protocols', 'services', 'mime.types', 'terminfo', 'inputrc', 'fonts'],
  ...['ssl/certs', 'ssl/cert.pem', 'ssl/openssl.cnf', 'ca-certificates/extracted', 'crypto-policies'],
  ...['pki/ca-trust', 'pki/tls/certs', 'pki/tls/cert.pem', 'pki/tls/openssl.cnf'],
];

export const SUPPLIED_ETC = FROM_ETC.map((name) => `/etc/${name}`);

/** The kernel lets root write or read these with no capability at all. */
const PROC_READ_ONLY = [
  'sys',
  'sysrq-trigger',
  'irq',
  'bus',
  'fs',
  'acpi',
  'scsi',
  'asound',
  'dynamic_debug',
  'pressure',
];
const PROC_HIDDEN = ['kcore', 'keys', 'timer_list', 'sched_debug', 'latency_stats'];

/** What an image or its engine would supply. The plan's own mounts come later, and win. */
export const SYSTEM_FILES: FileMount[] = [
  { kind: 'file', role: 'generated', target: '/etc/hosts', content: '127.0.0.1 localhost sandy\n::1 localhost\n' },
  {
    kind: 'file',
    role: 'generated',
    target: '/etc/nsswitch.conf',
    content: 'passwd: files\ngroup: files\nhosts: files dns\n',
  },
];

export function systemView({ userHome, home }: Context, asRoot: boolean, tools: SearchPath): SystemView {
  const node = realpathSync(process.execPath);
  const insideSystem = [userHome, home].filter((path) => isSystem(path) && !SYSTEM_FOLDERS.includes(path));
  // The guest runs on sandy's own Node. So do commands, unless the user has put another before the system's.
  const ownNode = `${NODE_DIR}/bin`;
  const folders = new Set([
    ...(tools.hasOwnNode ? [] : [ownNode]),
    ...tools.folders,
    ownNode,
    ...SYSTEM_PATH.split(':'),
  ]);
  const variables = { ...tools.variables, SANDY_NODE: `${ownNode}/node`, PATH: [...folders].join(':') };
  return {
    arguments: [
      ...SYSTEM_FOLDERS.flatMap(systemFolder),
      ...SUPPLIED_ETC.flatMap((path) => readOnly(path)),
      ...insideSystem.flatMap((path) => ['--tmpfs', path]),
      ...nodeView(node, insideSystem),
      ...(asRoot ? PROC_READ_ONLY.flatMap((name) => readOnly(`/proc/${name}`)) : []),
      ...PROC_HIDDEN.flatMap((name) =>
        existsSync(`/proc/${name}`) ? ['--ro-bind', '/dev/null', `/proc/${name}`] : [],
      ),
    ],
    lateArguments: [
      ...tools.links.flatMap(({ path, text }) => ['--symlink', text, path]),
      ...Object.entries(variables).flatMap((pair) => ['--setenv', ...pair]),
    ],
  };
}

function systemFolder(path: string): string[] {
  return lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()
    ? ['--symlink', readlinkSync(path), path]
    : readOnly(path);
}

function readOnly(source: string, target = source): string[] {
  return existsSync(source) ? ['--ro-bind', source, target] : [];
}

/** The Node that runs sandy. From a home folder only Node's own files come along, never their neighbours. */
function nodeView(node: string, hidden: string[]): string[] {
  const link = ['--symlink', node, `${NODE_DIR}/bin/node`];
  if (isSystem(node) && !hidden.some((folder) => isWithin(folder, node))) return link;
  if (isWithin(HOMEBREW, node))
    return [...['Cellar', 'opt', 'lib'].flatMap((name) => readOnly(join(HOMEBREW, name))), ...link];
  const prefix = dirname(dirname(node));
  const isShared = namesIn(join(prefix, 'lib')).some((name) => name.startsWith('libnode.so'));
  const npm = existsSync(join(prefix, 'lib/node_modules/npm')) ? ['npm', 'npx'] : [];
  return [
    ...readOnly(node, `${NODE_DIR}/bin/node`),
    ...[isShared ? 'lib' : 'lib/node_modules/npm', 'include/node'].flatMap((name) =>
      readOnly(join(prefix, name), join(NODE_DIR, name)),
    ),
    ...npm.flatMap((name) => ['--symlink', `../lib/node_modules/npm/bin/${name}-cli.js`, `${NODE_DIR}/bin/${name}`]),
  ];
}
