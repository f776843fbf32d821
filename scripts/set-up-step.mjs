// One step of a clone's set-up. It looks like those of src/cli/step-display.ts, which is not built yet when this runs.
import { spawn } from 'node:child_process';
import { constants } from 'node:os';

const KEPT_LINES = 40;
const SIGNALS = ['SIGHUP', 'SIGINT', 'SIGTERM'];
const { stderr, env } = process;
const PREFIX = stderr.isTTY && !env.NO_COLOR ? '\x1b[36m[sandy]\x1b[0m' : '[sandy]';

/** Shows the command's output if it fails, or with `verbose`. A failure or a signal ends this process. */
export async function runStep(argv, { number, title, fix, cwd, verbose }) {
  const end = showProgress(number, title, stderr.isTTY && env.TERM !== 'dumb' && !verbose);
  const { status, output, signal } = await run(argv, cwd, verbose);
  if (signal) {
    end('cancelled after ', () => 'Cancelled.');
    process.exit(128 + constants.signals[signal]);
  }
  if (status === 0) return end('', (time) => `Done in ${time}.`);
  end('failed after ', (time) => `Failed after ${time}.`);
  for (const line of output.split('\n').filter(Boolean).slice(-KEPT_LINES)) console.error(line);
  console.error(`${PREFIX} Error: ${title} failed; the cause is above.\n        ${fix}`);
  process.exit(1);
}

/** Gives the function that ends the step, with words for a redrawn line and a sentence for a plain one. */
function showProgress(number, title, redraws) {
  const startedAt = performance.now();
  const elapsed = () => `${Math.round((performance.now() - startedAt) / 1000)} s`;
  if (!redraws) {
    console.error(`${PREFIX} ${number} ${title}…`);
    return (_, sentence) => console.error(`${PREFIX} ${number} ${sentence(elapsed())}`);
  }
  const draw = (words) => {
    // A line that wrapped would stay on the screen at the next redraw.
    const room = Math.max(1, (stderr.columns || 80) - `[sandy] … ${words}${elapsed()}^C `.length);
    stderr.write(`\r\x1b[K${PREFIX} ${`${number} ${title}`.slice(0, room)}… ${words}${elapsed()}`);
  };
  draw('');
  const timer = setInterval(draw, 1000, '');
  return (words) => {
    clearInterval(timer);
    draw(words);
    stderr.write('\n');
  };
}

/** The result has a `signal` if this process got one meanwhile. */
async function run([program, ...args], cwd, verbose) {
  const result = { output: '' };
  const child = spawn(program, args, { cwd, stdio: verbose ? ['ignore', 2, 2] : ['ignore', 'pipe', 'pipe'] });
  for (const stream of [child.stdout, child.stderr])
    stream?.setEncoding('utf8').on('data', (text) => (result.output += text));
  const interrupt = (signal) => {
    result.signal = signal;
    // npm would first wait for its downloads. What it leaves is not marked as installed, so the next run replaces it.
    child.kill('SIGKILL');
  };
  for (const signal of SIGNALS) process.on(signal, interrupt);
  child.on('error', (error) => (result.output += `${program} could not be started: ${error.message}`));
  result.status = await new Promise((resolve) => child.on('close', resolve));
  for (const signal of SIGNALS) process.off(signal, interrupt);
  return result;
}
