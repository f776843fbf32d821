// Ten sandboxes in a ring, with steady traffic and handoffs. Exits 1 unless memory, descriptors and logs level off.
// Start it with `npm run endurance -- [MINUTES]`.
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { identifySandbox } from '../src/store/identity.ts';
import { NATIVE, on } from '../test/lab/engines.ts';
import { createWorld } from '../test/lab/world.ts';

const SANDBOXES = 10;
const SAMPLES = 20;
/** How far the last quarter's mean may lie above that of the quarter before. */
const TOLERANCE = 1.05;
const minutes = Number(process.argv[3] ?? 10);

const work = (peer: string) => `echo up; n=0
  while [ $SECONDS -lt ${Math.ceil(minutes * 60) + 60} ]; do
    curl -fsS -o /dev/null http://files.example.com/ || exit
    if [ $((++n % 20)) = 0 ]; then
      curl -fsS -o /dev/null https://files.example.com/ || exit
      echo "letter $n" | sandy-handoff send --to ${peer} --topic steady || exit
    fi
    sleep 1
  done`;

const sum = (numbers: number[]) => numbers.reduce((a, b) => a + b, 0);
const proc = (pid: number, file: string) => readFileSync(`/proc/${pid}/${file}`, 'utf8');

function guestBelow(pid: number): number[] {
  try {
    if (proc(pid, 'comm').startsWith('sandy-guest')) return [pid];
    return (proc(pid, `task/${pid}/children`).match(/\d+/g) ?? []).map(Number).flatMap(guestBelow);
  } catch {
    return []; // it has just ended
  }
}

const w = on(NATIVE, createWorld());
try {
  let requests = 0;
  await w.host('files.example.com').serve((_, response) => response.end(Buffer.alloc(256 << 10, ++requests)));
  const ring = Array.from({ length: SANDBOXES }, (_, n) => w.workspace(`w${n}`, { git: true }));
  Object.assign(w.env, { SANDY_HANDOFF_PEERS: ring.join(), SANDY_HANDOFF_INTERVAL: '0', SANDY_HANDOFF_QUOTA: '1000' });
  Object.assign(w.env, { SANDY_EGRESS_LOG: '1' });
  for (const cwd of ring) await w.sandy(['--exec', 'true'], { cwd });
  const running = ring.map((cwd, n) => w.spawn(['--exec', 'bash', '-c', work(`w${(n + 1) % SANDBOXES}`)], { cwd }));
  await Promise.all(running.map((sandbox) => sandbox.waitFor(/^up/, 60_000)));
  const supervisors = running.map(({ child }) => Number(child.pid));
  const pids = [...supervisors, ...supervisors.flatMap(guestBelow)];
  if (pids.length !== 2 * SANDBOXES) throw new Error('A guest was not found.');
  const logs = ring.flatMap((cwd) =>
    ['proxy.log', 'unread.log'].map((log) => join(w.sandyHome, 'sandboxes', identifySandbox(cwd).id, log)),
  );

  const gauges: Record<string, () => number> = {
    'memory, MB': () =>
      Math.round(sum(pids.map((pid) => Number(/VmRSS:\s+(\d+)/.exec(proc(pid, 'status'))?.[1]))) / 1024),
    descriptors: () => sum(pids.map((pid) => readdirSync(`/proc/${pid}/fd`).length)),
    'logs, bytes': () => sum(logs.map((log) => statSync(log, { throwIfNoEntry: false })?.size ?? 0)),
  };
  const samples: Record<string, number>[] = [];
  while (samples.length < SAMPLES) {
    await sleep((minutes * 60_000) / SAMPLES);
    samples.push(Object.fromEntries(Object.entries(gauges).map(([name, read]) => [name, read()])));
  }
  console.table(samples);
  const { handoffs } = JSON.parse((await w.sandy(['--handoffs', '--json'])).stdout);
  console.log(`${requests} requests, ${handoffs.length} handoffs`);
  for (const name of Object.keys(gauges)) {
    const [before, last] = [3, 4].map((quarter) =>
      sum(samples.slice(((quarter - 1) * SAMPLES) / 4, (quarter * SAMPLES) / 4).map((sample) => sample[name])),
    );
    const level = last <= before * TOLERANCE;
    console.log(
      `${name}: ${level ? 'level' : 'GROWING'}, last quarter ${(last / before).toFixed(3)} of the one before`,
    );
    if (!level) process.exitCode = 1;
  }
} finally {
  await w.close();
}
