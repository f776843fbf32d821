// A thread that ends the process when an input takes too long or memory grows too far, even in synchronous code.
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';

/**
 * `limits` holds the CPU time at which the current input is overdue, or 0 between inputs. Each look costs a little CPU
 * time, so a parser that only waits reaches it too, after some minutes.
 */
const WATCH = `
const { parentPort, workerData: { limits, verdictFile, memoryMiB } } = require('node:worker_threads');
const LOOK_EVERY_MS = 25;
function end(kind, detail) {
  require('node:fs').writeFileSync(verdictFile, JSON.stringify({ kind, detail }));
  process.kill(process.pid, 'SIGKILL');
}
setInterval(() => {
  const { user, system } = process.cpuUsage();
  const overdueAt = Atomics.load(limits, 0);
  if (process.memoryUsage.rss() > memoryMiB * 2 ** 20) end('memory', 'it took more than ' + memoryMiB + ' MiB');
  if (overdueAt > 0 && (user + system) / 1000 > overdueAt) end('hang', 'it took more CPU time than its size allows');
}, LOOK_EVERY_MS);
parentPort.postMessage('watching');`;

export function cpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

export async function startWatchdog(verdictFile: string, memoryMiB: number) {
  const limits = new Int32Array(new SharedArrayBuffer(4));
  const worker = new Worker(WATCH, { eval: true, execArgv: [], workerData: { limits, verdictFile, memoryMiB } });
  await once(worker, 'message');
  worker.unref();
  return {
    allow(milliseconds: number): void {
      Atomics.store(limits, 0, cpuMs() + milliseconds);
    },
    rest: (): void => void Atomics.store(limits, 0, 0),
  };
}
