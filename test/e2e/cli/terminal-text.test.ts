// `script` gives sandy a terminal, and passes on each byte that reaches it.
import { expect, test } from 'vitest';
import { shellWord } from '../../../src/shared/text.ts';
import { NATIVE, on, SANDY, type World, world } from '../../lab/index.ts';

async function onTerminal(w: World, cwd: string, args: string[], redirection = '') {
  const line = `${[...SANDY, ...args].map(shellWord).join(' ')} ${redirection}`;
  return (await w.run(['script', '-qec', line, '/dev/null'], { cwd })).stdout;
}

test("a headless agent's clipboard write is text on a terminal, and whole in a pipe", async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app');
  const text = 'before\x1b]52;c;aGk=\x07after';
  await w.model(() => ({ text }));
  expect(await onTerminal(w, cwd, ['-p', 'go'])).toContain('before\\u001b]52;c;aGk=\\u0007after');
  expect(await onTerminal(w, cwd, ['-p', 'go'], '| cat')).toContain(text);
  const toStderr = ['--exec', 'sh', '-c', 'printf %s "$0" >&2', text];
  expect(await onTerminal(w, cwd, toStderr, '>/dev/null')).toContain('before\\u001b]52;');
});

test('a C1 control in JSON is an escape on a terminal', async () => {
  const w = world({ env: { SANDY_HIDE: '*.pem' } });
  const cwd = w.workspace('app', { files: { 'a\x9b2J.pem': '' } });
  const shown = await onTerminal(w, cwd, ['--print-plan']);
  expect([shown.includes('a\\u009b2J.pem'), shown.includes('\x9b')]).toEqual([true, false]);
  expect((await w.sandy(['--print-plan'], { cwd })).stdout).toContain('a\x9b2J.pem');
});
