import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import dns from 'dns-packet';
import { expect, onTestFinished, test, vi } from 'vitest';
import { answerQuery } from '../../../src/guest/network/dns.ts';
import { Names } from '../../../src/guest/network/names.ts';
import { usesLfs } from '../../../src/guest/project-setup/lfs.ts';
import { foreignModules } from '../../../src/guest/project-setup/native-modules.ts';
import { fetchPython } from '../../../src/guest/project-setup/python.ts';
import { findProgram } from '../../../src/shared/run.ts';
import { until, world } from '../../lab/index.ts';
import { endsBetween, stopClock, times, turnUntil } from '../limits/kit.ts';

test('the 60,001st name gets no address, and the earlier ones keep theirs', async () => {
  const names = new Names(world().write('names', times(59_999, (n) => `${n}.test\n`).join('')));
  const ask = async (name: string) => {
    const { rcode, answers } = dns.decode(await answerQuery(dns.encode({ questions: [{ name, type: 'A' }] }), names));
    return answers[0]?.data ?? rcode;
  };
  expect([await ask('last.test'), await ask('more.test'), await ask('0.test')]).toEqual([
    '127.64.239.250',
    'SERVFAIL',
    '127.64.0.1',
  ]);
});

test.each([
  ['foreign native modules', 'node_modules/a/a.node', (path) => foreignModules(path).length > 0],
  ['git LFS', 'a/.gitattributes', usesLfs],
])('the search for %s gives up after 50 ms', (_, file, search) => {
  const workspace = world().workspace('app', { files: { [file]: '*.bin filter=lfs\n' } });
  const clock = vi.spyOn(performance, 'now');
  onTestFinished(() => clock.mockRestore());
  const findsAfter = (ms: number) => {
    clock.mockReturnValueOnce(0).mockReturnValue(ms);
    return search(workspace);
  };
  expect([50, 51].map(findsAfter)).toEqual([true, false]);
});

test('a Python that is not there after 10 minutes is a warning that says so', async () => {
  const w = world();
  const workspace = w.workspace('app', { files: { '.python-version': '3.12' } });
  w.write('bin/uv', '#!/bin/sh\n[ "$2" = install ] || exit 1\necho Downloading; touch begun; exec sleep 100', 0o755);
  stopClock();
  const fetching = fetchPython({ plan: { workspace }, env: { PATH: `${w.home}/bin:/usr/bin:/bin` } });
  await turnUntil(() => existsSync(join(workspace, 'begun')));
  expect(await endsBetween(599_999, 600_000, fetching)).toEqual([
    'Python 3.12 could not be installed: it did not end within 600 s',
  ]);
});

test.runIf(findProgram('tmux', process.env.PATH))('a pane scrolls back 10,000 lines, and the oldest go', async () => {
  const w = world();
  const config = join(import.meta.dirname, '../../../src/guest/runtime/tmux.conf');
  const tmux = (...args: string[]) =>
    execFileSync('tmux', ['-S', join(w.root, 'tmux'), '-f', config, ...args], { env: w.env, encoding: 'utf8' });
  tmux('new-session', '-d', 'sh', '-c', 'seq 10500; sleep 100');
  w.defer(() => tmux('kill-server'));
  const lines = await until(() => /^.*10500/s.exec(tmux('capture-pane', '-p', '-S', '-'))?.[0].split('\n'));
  // At the limit, tmux drops a tenth at once.
  expect(lines[0]).toBe('1001');
});
