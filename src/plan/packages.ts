import { join } from 'node:path';
import { STATE_DIRS, sandboxDir } from '../store/layout.ts';
import type { PlanInput } from './index.ts';
import type { PlanPart } from './types.ts';

/** Where each package manager's state directory is mounted, below the sandbox's home. */
const FOLDERS = { pip: '.pip-packages', uv: '.local/share/uv', npm: '.npm-global', go: 'go', cargo: '.cargo' };

/** What the agent installs lasts across launches, for this project alone. */
export function planPackages({ facts }: PlanInput): PlanPart {
  const inside = (name: keyof typeof FOLDERS): string => `${facts.sandboxHome}/${FOLDERS[name]}`;
  const managers = Object.keys(FOLDERS) as (keyof typeof FOLDERS)[];
  return {
    mounts: managers.map((name) => ({
      kind: 'bind',
      role: 'state',
      source: join(sandboxDir(facts.home, facts.sandbox.id), STATE_DIRS[name]),
      target: inside(name),
      readOnly: false,
      create: 'folder',
    })),
    path: managers.map((name) => `${inside(name)}/bin`),
    env: {
      PYTHONUSERBASE: inside('pip'),
      PIP_BREAK_SYSTEM_PACKAGES: '1',
      UV_TOOL_BIN_DIR: `${inside('uv')}/bin`,
      UV_PYTHON_BIN_DIR: `${inside('uv')}/bin`,
      // uv's cache lies on another file system.
      UV_LINK_MODE: 'copy',
      BUN_INSTALL: inside('npm'),
      NPM_CONFIG_PREFIX: inside('npm'),
      GOPATH: inside('go'),
      CARGO_HOME: inside('cargo'),
    },
  };
}
