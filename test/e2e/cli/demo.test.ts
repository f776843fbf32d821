import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { findProgram } from '../../../src/shared/run.ts';
import { leftovers, NATIVE, on, shareInstalls, USER_SETUPS, world } from '../../lab/index.ts';

const demoFolders = (sandyHome: string) =>
  readdirSync(join(sandyHome, 'cache')).filter((name) => name.startsWith('demo-'));

// Each run holds a handoff's round trip, so this is that part of the engines' conformance too.
// The tests below run it as root, over a socket.
test.each(USER_SETUPS)(
  'the demo passes on $name, opens no credentials and cleans up',
  { timeout: 300_000 },
  async (setup) => {
    const w = on(setup, world());
    // Opening a FIFO would hang it.
    await w.run([
      'sh',
      '-c',
      'mkdir -p .sandy .claude && mkfifo .sandy/.secrets .claude/.credentials.json .claude.json',
    ]);
    const { code, stdout, stderr } = await w.sandy(['--demo']);
    expect({ code, stderr, failed: stdout.match(/^FAIL.*/gm) }).toEqual({
      code: 0,
      stderr: expect.not.stringContaining('Warning'),
      failed: null,
    });
    expect(stdout.match(/^ok /gm)).toHaveLength(8);
    expect(stdout).toMatch(
      new RegExp(
        `scripted[\\s\\S]*the ${setup.engine} engine[\\s\\S]*approves for you[\\s\\S]*at hop 2[\\s\\S]*--undo brought back[\\s\\S]*start for real`,
      ),
    );
    expect([...(await leftovers(w)), ...demoFolders(w.sandyHome)]).toEqual([]);
  },
);

test('the demo takes the engine that is ready soonest', async () => {
  const w = world();
  shareInstalls(w.sandyHome);
  const engineOfDemo = async (env = {}) => {
    const { code, stdout, stderr } = await w.sandy(['--demo'], { env: { SANDY_ENGINE: undefined, ...env } });
    expect(code, stderr).toBe(0);
    return /on the (\w+) engine/.exec(stdout)?.[1];
  };
  expect(await engineOfDemo()).toBe('docker');
  expect(await engineOfDemo({ SANDY_BASE_IMAGE: 'localhost/never-built' })).toBe('native');
});

test('on a terminal it asks for the approval, and Ctrl-C there cleans up', async () => {
  const w = on(NATIVE, world());
  const approved = w.terminal(['--demo'], { columns: 160 });
  await approved.waitFor(/Approve it\? \[y\/N\]/);
  approved.type('y\r');
  expect(await approved.exited()).toBe(0);
  expect(approved.screen()).toContain('at hop 2');

  const interrupted = w.terminal(['--demo'], { columns: 160 });
  await interrupted.waitFor(/Approve it\?/);
  interrupted.press('C-c');
  expect(await interrupted.exited()).toBe(130);
  expect(demoFolders(w.sandyHome)).toEqual([]);
});

test('a step that fails makes the status 1', async () => {
  const w = on(NATIVE, world());
  // A git on the host that shows no history, so the first step cannot see its commit.
  w.write('bin/git', `#!/bin/sh\n[ "$1" = log ] || exec ${findProgram('git', w.env.PATH)} "$@"\n`, 0o755);
  const { code, stdout } = await w.sandy(['--demo'], { env: { PATH: `${w.home}/bin:${w.env.PATH}` } });
  expect([code, stdout.match(/^FAIL +Edit and commit/gm)?.length]).toEqual([1, 1]);
});
