// The dashboard, over 20 live sandboxes that each have an idle Claude Code.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { sleep } from '../src/shared/waiting.ts';
import { identifySandbox } from '../src/store/identity.ts';
import { NATIVE, on } from '../test/lab/engines.ts';
import { SANDY, type World } from '../test/lab/world.ts';
import { compare, type Measure, timed } from './measure.ts';

const SANDBOXES = 20;
/** The agents and their supervisors tidy up for about this long after their start. */
const SETTLE_MS = 30_000;
const IDLE_SECONDS = 60;

async function startAll(w: World): Promise<string[]> {
  on(NATIVE, w);
  w.defer(() => w.sandy(['--stop-all', '--yes']));
  const workspaces = Array.from({ length: SANDBOXES }, (_, index) => w.workspace(`app${index}`, { git: true }));
  for (const cwd of workspaces) await timed(() => w.sandy(['--start'], { cwd }));
  await sleep(SETTLE_MS);
  return workspaces;
}

/** Runs a program on a pseudo-terminal, whose bytes can be timed as they come. */
function onTerminal(w: World, argv: string[]) {
  const line = `stty cols 120 rows 40; echo $$ >${join(w.root, 'pid')}; echo ready; read -r _; exec ${argv.join(' ')}`;
  const running = w.spawnProgram(['script', '-qefc', line, '/dev/null']);
  let listener = (_text: string): void => undefined;
  running.child.stdout.on('data', (chunk) => listener(String(chunk)));
  const next = (pattern: RegExp): Promise<number> =>
    new Promise((resolve) => {
      listener = (text) => pattern.test(text) && resolve(performance.now());
    });
  return {
    next,
    pid: () => readFileSync(join(w.root, 'pid'), 'utf8').trim(),
    /** The time from the program's start until it shows this. */
    async start(pattern: RegExp): Promise<number> {
      await next(/ready/);
      const started = performance.now();
      running.child.stdin.write('\n');
      return (await next(pattern)) - started;
    },
    quit: () => running.child.stdin.write('q') && running.done,
  };
}

const ALL_IDLE = new RegExp(`(idle.*){${SANDBOXES}}`, 's');

function ticksOf(pid: string): number {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]?.split(' ') ?? [];
  return fields.slice(11, 15).reduce((sum, field) => sum + Number(field), 0);
}

export const measures: Measure[] = [
  {
    name: 'top: first paint of 20 live sandboxes, to node -e 0',
    unit: 'ms',
    target: { of: 'ratio', atMost: 5 },
    async run(w) {
      await startAll(w);
      const paint = async (): Promise<number> => {
        const top = onTerminal(w, [...SANDY, '--top']);
        return top.start(/20 running/).finally(top.quit);
      };
      return compare(15, paint, () => timed(() => w.run([process.execPath, '-e', '0'])));
    },
  },
  {
    name: "top: from an agent's request to its model, until the screen says working",
    unit: 'ms',
    target: { of: 'value', atMost: 250 },
    async run(w) {
      let askedAt = 0;
      await w.model(async () => {
        askedAt = performance.now();
        await sleep(1000);
        return { text: 'Done.' };
      });
      const workspaces = await startAll(w);
      const top = onTerminal(w, [...SANDY, '--top']);
      await top.start(ALL_IDLE);
      const sandy: number[] = [];
      for (const cwd of workspaces.slice(0, 15)) {
        const shown = top.next(/working/);
        await timed(() => w.sandy(['--send', 'Hello', '--wait'], { cwd }));
        // The screen can be the sooner of the two.
        sandy.push(Math.max(0, (await shown) - askedAt));
      }
      return { sandy };
    },
  },
  {
    name: 'top: from a refused connection inside, until the screen shows it',
    unit: 'ms',
    target: { of: 'value', atMost: 250 },
    async run(w) {
      w.env.SANDY_EGRESS_STRICT = '1';
      const cwd = (await startAll(w)).at(-1);
      const top = onTerminal(w, [...SANDY, '--top']);
      await top.start(ALL_IDLE);
      const sandy: number[] = [];
      for (let round = 0; round < 15; round++) {
        const shown = top.next(new RegExp(`host${round}\\.example`));
        const { stdout } = await w.sandy(
          ['--exec', 'sh', '-c', `date +%s%3N; curl -so /dev/null http://host${round}.example`],
          { cwd },
        );
        sandy.push(performance.timeOrigin + (await shown) - Number(stdout));
        await sleep(300);
      }
      return { sandy };
    },
  },
  {
    name: 'top: processor time when idle, with what it adds to the 20 supervisors',
    unit: '% of a core',
    target: { of: 'value', atMost: 2 },
    async run(w) {
      const lockOf = (cwd: string): string => join(w.sandyHome, 'sandboxes', `.${identifySandbox(cwd).id}.lock/pid`);
      const supervisors = (await startAll(w)).map((cwd) => readFileSync(lockOf(cwd), 'utf8').trim());
      const share = async (pids: string[]): Promise<number> => {
        const sum = (): number => pids.reduce((total, pid) => total + ticksOf(pid), 0);
        const before = sum();
        await sleep(IDLE_SECONDS * 1000);
        return (sum() - before) / IDLE_SECONDS;
      };
      const unwatched = await share(supervisors);
      const top = onTerminal(w, [...SANDY, '--top']);
      await top.start(ALL_IDLE);
      await sleep(10_000);
      const [own, watched] = await Promise.all([share([top.pid()]), share(supervisors)]);
      console.error(
        `the dashboard: ${own.toFixed(2)}; supervisors: ${watched.toFixed(2)}, and unwatched ${unwatched.toFixed(2)}`,
      );
      return { sandy: [own + Math.max(0, watched - unwatched)] };
    },
  },
];
