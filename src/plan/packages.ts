import { join } from 'node:path';
import { sandboxDir } from '../store/layout.ts';
import type { PlanInput } from './index.ts';
import type { PlanPart } from './types.ts';

/** Each package manager's folder in the sandbox's own, and its place below the home inside. */
const FOLDERS = { pip: '.pip-packages', uv: '.local/share/uv', 'npm-global': '.npm-global', go: 'go', cargo: '.cargo' };

/** What the agent installs lasts across launches, for this project alone. */
export function planPackages({ facts }: PlanInput): PlanPart {
  const inside = (name: keyof typeof FOLDERS): string => `${facts.sandboxHome}/${FOLDERS[name]}`;
  return {
    mounts: Object.entries(FOLDERS).map(([name, place]) => ({
      kind: 'bind',
      source: join(sandboxDir(facts.home, facts.sandbox.id), name),
      target: `${facts.sandboxHome}/${place}`,
      readOnly: false,
      create: 'folder',
    })),
    path: (['pip', 'uv', 'npm-global', 'go', 'cargo'] as const).map((name) => `${inside(name)}/bin`),
    env: {
      PYTHONUSERBASE: inside('pip'),
      PIP_BREAK_SYSTEM_PACKAGES: '1',
      UV_TOOL_BIN_DIR: `${inside('uv')}/bin`,
      UV_PYTHON_BIN_DIR: `${inside('uv')}/bin`,
      // uv's cache lies on another file system.
      UV_LINK_MODE: 'copy',
      BUN_INSTALL: inside('npm-global'),
      NPM_CONFIG_PREFIX: inside('npm-global'),
      GOPATH: inside('go'),
      CARGO_HOME: inside('cargo'),
    },
  };
}
