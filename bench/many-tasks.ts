// Runs many tasks at once in the lab's cluster from this one process, and applies them all. Exits 1 if any work is missing.
// Start it with `npm run many-tasks -- [COUNT]`.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { onCluster } from '../test/lab/kubernetes.ts';
import { until } from '../test/lab/until.ts';
import { createWorld, SANDY } from '../test/lab/world.ts';

const { Sandy } = createRequire(SANDY[1] ?? '')('./library.cjs');
const names = Array.from({ length: Number(process.argv[3] ?? 30) }, (_, n) => `task-${n + 1}`);
const WORK = 'echo "$SANDY_TASK" >"$SANDY_TASK.txt" && git add . && git commit -qm "$SANDY_TASK"';

async function phase<T>(title: string, action: () => Promise<T>): Promise<T> {
  const [started, cpu] = [performance.now(), process.cpuUsage()];
  const result = await action();
  const { user, system } = process.cpuUsage(cpu);
  const seconds = (milliseconds: number): string => `${(milliseconds / 1000).toFixed(1)} s`;
  console.log(
    `${title}: ${seconds(performance.now() - started)}, with ${seconds((user + system) / 1000)} of this process's CPU`,
  );
  return result;
}

const w = createWorld();
try {
  const { pods, list } = await onCluster(w);
  w.write('.gitconfig', '[user]\n\tname = Lab\n\temail = lab@example.com\n');
  const workspace = w.workspace('app', { git: true, files: { 'README.md': 'hello\n' } });
  const onLog = ({ level, text }): unknown => level === 'warning' && console.error(text);
  const sandy = new Sandy({ env: w.env, onLog });
  const open = async (task: string) => {
    const box = await sandy.open({ workspace, task });
    w.defer(() => box.close());
    return box;
  };

  const boxes = await phase(`start ${names.length} tasks`, () => Promise.all(names.map(open)));
  const byNode: Record<string, number> = {};
  for (const { spec } of await pods()) byNode[spec.nodeName] = (byNode[spec.nodeName] ?? 0) + 1;
  console.log('pods on each node:', byNode);
  assert.equal(Object.keys(byNode).length, 2);
  await phase('idle', () => new Promise((resolve) => setTimeout(resolve, 30_000)));
  const results = await phase('work', () => Promise.all(boxes.map((box) => box.exec(['sh', '-c', WORK]))));
  for (const { status, stderr } of results) assert.equal(status, 0, stderr);
  await phase('fetch and stop', () => Promise.all(boxes.map((box) => box.close())));
  await phase('apply', async () => {
    for (const task of names) await sandy.tasks.apply({ workspace, task });
  });

  for (const task of names) assert.equal(readFileSync(join(workspace, `${task}.txt`), 'utf8'), `${task}\n`);
  assert.deepEqual(w.git(workspace, 'log', '--reverse', '--format=%s').split('\n'), ['First', ...names]);
  assert.equal(w.git(workspace, 'status', '--short'), '');
  await phase('discard', () => Promise.all(names.map((task) => sandy.tasks.discard({ workspace, task }))));
  await until(async () => (await list('pods,pvc')).length === 0, { timeoutMs: 120_000 });
  console.log(`All ${names.length} tasks are applied, and nothing is left in the cluster.`);
} finally {
  await w.close();
}
