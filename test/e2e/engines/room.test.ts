import { describe, expect, test } from 'vitest';
import { UNTIL_THROTTLED } from '../../lab/engines.ts';
import { DOCKER, ENGINES, liveSandbox, NATIVE, NATIVE_USER, on, runThenReport, world } from '../../lab/index.ts';
import { CLAUDE, openAgent } from '../agents/kit.ts';

const SMALL = { SANDY_TMP_SIZE: '64m', SANDY_HOME_SIZE: '80m', SANDY_SHM_SIZE: '96m', SANDY_PROCESSES: '150' };

const threads = (count: number) =>
  `python3 -c 'import threading as t; t.stack_size(1 << 18); e = t.Event(); [t.Thread(target=e.wait, daemon=True).start() for _ in range(${count})]'`;
/** Deletes what it wrote, as a compiler does when it fails. */
const overfill = (folder: string) =>
  `head -c 200M /dev/zero >${folder}/big; status=$?; sleep 0.7; rm ${folder}/big; exit $status`;

describe.each([...ENGINES, NATIVE_USER])('$name', (setup) => {
  test('a build has room for 1.2 GB of scratch, 600 threads and shared memory', async () => {
    const w = on(setup, world());
    const script = `fallocate -l 1200M /tmp/big && fallocate -l 300M /dev/shm/big && ${threads(600)}`;
    const result = await w.sandy(['--exec', 'sh', '-c', script], { cwd: w.workspace('app') });
    expect(result).toMatchObject({ code: 0, stderr: '' });
  });

  test('a command that fails of a limit is told its setting, and the next one is not', async () => {
    const w = on(setup, world({ env: { ...SMALL, SANDY_MEM: '900m' } }));
    const box = await liveSandbox(w, w.workspace('app'));
    for (const [script, said] of [
      [overfill('/tmp'), '/tmp (64m) filled up. Raise SANDY_TMP_SIZE.'],
      [overfill('~'), 'home (80m) filled up. Raise SANDY_HOME_SIZE.'],
      [overfill('~/.local'), 'Raise SANDY_HOME_SIZE.'],
      [overfill('/dev/shm'), '/dev/shm (96m) filled up. Raise SANDY_SHM_SIZE.'],
      [threads(300), 'limit of 150 processes and threads. Raise SANDY_PROCESSES.'],
      [`python3 -c 'b"x" * (1500 << 20)' || exit 1`, 'Raise SANDY_MEM.'],
    ]) {
      const { code, stderr } = await box.sh(script);
      expect([code, stderr.match(/Raise SANDY_/g)?.length], script).toEqual([1, 1]);
      expect(stderr).toContain(said);
      expect(await box.sh('touch /tmp/small ~/small && exit 3')).toMatchObject({ code: 3, stderr: '' });
    }
  });

  test("a limit that an agent's command met is named when the agent ends well", async () => {
    const w = on(setup, world({ env: SMALL }));
    const fork = `perl -e 'for (1..300) { $p = fork; last unless defined $p; unless ($p) { sleep 9; exit } push @p, $p } select undef, undef, undef, 0.7; kill 9, @p; 1 while wait > 0'`;
    await w.model(runThenReport(`${fork}; (${overfill('/dev/shm')})`));
    const { code, stderr } = await w.sandy(['-p', 'go'], { cwd: w.workspace('app') });
    expect([code, stderr.match(/SANDY_\w+/g)?.sort()]).toEqual([0, ['SANDY_PROCESSES', 'SANDY_SHM_SIZE']]);
  });
});

test('an interactive session names a limit that it met, once it has given the screen back', async () => {
  const w = on(NATIVE, world({ env: SMALL }));
  const cwd = w.workspace('app');
  await w.model(() => ({ text: 'Hello.' }));
  const terminal = await openAgent(w, cwd, CLAUDE);
  expect(await w.sandy(['--exec', 'sh', '-c', `(${overfill('/dev/shm')}); true`], { cwd })).toMatchObject({ code: 0 });
  await w.sandy(['--exec', 'tmux', 'kill-server'], { cwd });
  await terminal.exited();
  expect(terminal.screen()).toContain('SANDY_SHM_SIZE');
});

test('a workspace may lower a limit, and needs approval to raise one', async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app', { files: { '.sandy/config': 'SANDY_TMP_SIZE=9g\nSANDY_SHM_SIZE=128m\n' } });
  const sizes = async (env = {}) =>
    (await w.sandy(['--exec', 'df', '-h', '--output=size', '/tmp', '/dev/shm'], { cwd, env })).stdout.match(/\d\S+/g);
  expect(await sizes()).toEqual(['4.0G', '128M']);
  expect(await sizes({ SANDY_AUTO_APPROVE_PRIVILEGED: '1' })).toEqual(['9.0G', '128M']);
});

test('a command that wants more than SANDY_CPUS is slowed, and still ends well', async () => {
  const w = on(DOCKER, world({ env: { SANDY_CPUS: '0.5' } }));
  expect(await w.sandy(['--exec', 'sh', '-c', UNTIL_THROTTLED], { cwd: w.workspace('app') })).toMatchObject({
    code: 0,
  });
});

test('Claude asks its provider for no longer a reply than CLAUDE_CODE_MAX_OUTPUT_TOKENS', async () => {
  const w = on(NATIVE, world({ env: { CLAUDE_CODE_MAX_OUTPUT_TOKENS: '4321' } }));
  const model = await w.model(() => ({ text: 'Hello.' }));
  expect((await w.sandy(['-p', 'go'], { cwd: w.workspace('app') })).code).toBe(0);
  expect(model.requests.map(({ body }) => /"max_tokens":(\d+)/.exec(body)?.[1])).toContain('4321');
});
