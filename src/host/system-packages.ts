import { type Argv, findProgram } from '../shared/run.ts';
import { shellWord } from '../shared/text.ts';
import type { Context } from './context.ts';

interface Manager {
  program: string;
  refresh?: string[];
  install: string[];
  /** Packages whose name is not their program's. */
  packages: Record<string, string>;
}

const MANAGERS: Manager[] = [
  { program: 'apt-get', refresh: ['update'], install: ['install', '-y'], packages: { script: 'bsdutils' } },
  { program: 'dnf', install: ['install', '-y'], packages: { script: '/usr/bin/script' } },
  { program: 'zypper', install: ['install', '-y'], packages: { script: 'util-linux' } },
  {
    program: 'pacman',
    install: ['-S', '--needed', '--noconfirm'],
    packages: { script: 'util-linux', gh: 'github-cli' },
  },
  { program: 'apk', install: ['add'], packages: { script: 'util-linux-misc', gh: 'github-cli' } },
  { program: 'brew', install: ['install'], packages: {} },
];

/** How this system installs these programs, if sandy knows its package manager. */
export function installCommand({ env }: Context, programs: string[]): { steps: Argv[]; shown: string } | undefined {
  const manager = MANAGERS.find(({ program }) => findProgram(program, env.PATH));
  if (!manager) return undefined;
  const packages = programs.map((name) => (name === 'bwrap' ? 'bubblewrap' : (manager.packages[name] ?? name)));
  const needsRoot = process.getuid?.() !== 0 && manager.program !== 'brew';
  const steps = [...(manager.refresh ? [manager.refresh] : []), [...manager.install, ...packages]].map(
    (args): Argv => (needsRoot ? ['sudo', manager.program, ...args] : [manager.program, ...args]),
  );
  return { steps, shown: steps.map((step) => step.map(shellWord).join(' ')).join(' && ') };
}
