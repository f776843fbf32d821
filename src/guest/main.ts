// Every program of sandy's inside the sandbox starts here. The first argument picks one.
import { errorMessage, SandyError } from '../shared/errors.ts';

type Program = () => Promise<{ main(args: string[]): Promise<number> }>;

const PROGRAMS: Record<string, Program> = {
  serve: () => import('./serve.ts'),
  connect: () => import('./network/connect.ts'),
  bridge: () => import('./bridge.ts'),
  'status-line': () => import('../agents/claude/hooks/status-line.ts'),
  'tool-audit': () => import('../agents/claude/hooks/tool-audit.ts'),
  'cmux-notify': () => import('../agents/claude/hooks/cmux-notify.ts'),
  'ss-paths': () => import('./screenshots.ts'),
  handoff: () => import('./handoff/main.ts'),
};

async function start([name = '', ...args]: string[]): Promise<number> {
  const program = await PROGRAMS[name]?.();
  if (!program) throw new Error(`the guest has no program named "${name}"`);
  return program.main(args);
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
