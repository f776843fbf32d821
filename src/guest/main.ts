// Every program of sandy's inside the sandbox starts here. The first argument picks one.
import type { Program } from '../agents/types.ts';
import { errorMessage, SandyError } from '../shared/errors.ts';

const PROGRAMS: Record<string, Program> = {
  serve: () => import('./serve.ts'),
  connect: () => import('./network/connect.ts'),
  bridge: () => import('./bridge.ts'),
  sidecar: () => import('./sidecar/main.ts'),
  'ss-paths': () => import('./screenshots.ts'),
  git: () => import('./git/main.ts'),
  handoff: () => import('./handoff/main.ts'),
};

async function start([name = '', ...args]: string[]): Promise<number> {
  const program = await (PROGRAMS[name] ?? (await agentProgram(name)))?.();
  if (!program) throw new Error(`the guest has no program named "${name}"`);
  return program.main(args);
}

async function agentProgram(name: string): Promise<Program | undefined> {
  const { AGENTS } = await import('../agents/index.ts');
  return AGENTS.map(({ programs }) => programs?.[name]).find(Boolean);
}

start(process.argv.slice(2)).then(
  (status) => {
    process.exitCode = status;
  },
  (error) => {
    const known = error instanceof SandyError;
    process.stderr.write(known ? `${error.message}\n${error.fix}\n` : `${errorMessage(error)}\n`);
    process.exit(known ? error.exitCode : 1);
  },
);
