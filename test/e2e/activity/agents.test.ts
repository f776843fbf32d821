// Each real agent's states, prompts and log.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { NATIVE, on, until, world } from '../../lab/index.ts';
import { AGENTS, MODELS } from '../agents/kit.ts';
import { background, jsonLines, obedient } from './kit.ts';

test.for(AGENTS)('$name works, waits at a dialog, answers and exits', { timeout: 180_000 }, async ({ name, asks }) => {
  const w = on(NATIVE, world({ env: { ...MODELS, SANDY_AGENT: name, SANDY_SKIP_PERMISSIONS: '0' } }));
  const cwd = w.workspace('app', { git: true });
  const gate = { isOpen: false };
  const model = await w.model(obedient(gate));
  const box = await background(w, cwd);
  const events = w.spawn(['--events'], { cwd });
  const activity = async () => JSON.parse((await box.sandy('--print-state', 'light')).stdout).sandboxes[0].activity;
  expect(await box.sandy('--wait')).toMatchObject({ code: 0, stdout: 'idle\n' });

  expect(await box.sandy('--send', 'please hold First.;')).toMatchObject({ code: 0, stdout: '', stderr: '' });
  expect(await activity()).toBe('working');
  // It waits for the running turn. A slash would begin a command, and a long text is shown as a label.
  const second = box.sandy('--send', `/help\n${'a\t日本語\n\n'.repeat(10)}please say Second.;`, '--wait');
  expect((await box.sandy('--wait', '--timeout', '0.5')).code).toBe(124);
  gate.isOpen = true;
  expect(await second, await box.screen()).toMatchObject({ code: 0, stdout: 'Second.\n', stderr: '' });
  expect(model.heard('Another Claude session')).toBe(false);

  const asking = await box.sandy('--send', 'please run rm -rf old && touch made;', '--wait');
  expect(asking, await box.screen()).toMatchObject({ code: 3, stderr: expect.stringContaining('waits for you') });
  expect([await activity(), (await box.sandy('--wait')).code]).toEqual(['waiting', 3]);
  await box.shows(asks);
  expect(await box.sandy('--send', 'y')).toMatchObject({
    code: 3,
    stderr: expect.stringContaining('Nothing was sent'),
  });
  expect([await box.screen(), existsSync(join(cwd, 'made'))]).toEqual([expect.stringMatching(asks), false]);
  await box.permit();
  expect(readFileSync(join(cwd, 'made'), 'utf8')).toBe('');

  const looksBusy = '(esc to cancel, 3s) (3s • esc to interrupt) [stop] Esc:cancel';
  for (const [answer, end] of [
    [looksBusy, 'bind to :id'],
    ['Hint.', '\x1b[31mFAIL\x1b[0m cafe\u0301\u200b.txt, then /log'],
  ]) {
    const result = await box.sandy('--send', `please say ${answer}; ${end}`, '--wait', '--timeout', '30');
    expect(result, await box.screen()).toMatchObject({ code: 0, stdout: `${answer}\n`, stderr: '' });
  }
  expect([model.heard('bind to :id'), model.heard('FAIL caf')]).toEqual([true, true]);

  await box.tmux('send-keys', '-l', 'half-typed');
  await box.shows(/half-typed/);
  const overDraft = await box.sandy('--send', 'please say Third.;', '--wait');
  // OpenCode takes a prompt beside its input box.
  expect(overDraft).toMatchObject(
    name === 'opencode' ? { code: 0 } : { code: 1, stderr: expect.stringMatching(/draft/) },
  );
  expect([await box.screen(), model.heard('half-typed')]).toEqual([expect.stringContaining('half-typed'), false]);

  await box.sandy('--stop');
  expect(await box.sandy('--wait')).toMatchObject({ code: 4, stdout: 'exited\n' });
  expect((await box.logs()).slice(0, 7)).toEqual([
    ['prompt', expect.stringContaining('hold First')],
    ['message', 'First.'],
    ['prompt', expect.stringContaining('say Second')],
    ['message', 'Second.'],
    ['prompt', expect.stringContaining('please run')],
    ['tool', expect.stringMatching(/^\w+: rm -rf old && touch made$/)],
    ['message', 'Ran it.'],
  ]);
  const seen = jsonLines((await events.done).stdout).flatMap((event) => event.activity ?? []);
  // A dialog can be on the screen before the agent has written the prompt to its transcript.
  expect(seen.join(' ')).toMatch(
    /^starting (working )?idle working idle working idle (working )?waiting (working )?idle .*exited$/,
  );

  w.env.SANDY_SKIP_PERMISSIONS = '1';
  expect((await box.sandy('-p', 'please say Headless.;')).code).toBe(0);
  expect((await box.logs()).filter(([kind]) => kind !== 'prompt')).toEqual([['message', 'Headless.']]);
});

test.for(AGENTS)('an interrupted turn of $name is no success', async ({ name }) => {
  const w = on(NATIVE, world({ env: { ...MODELS, SANDY_AGENT: name } }));
  const cwd = w.workspace('app', { git: true });
  await w.model(obedient());
  const box = await background(w, cwd);
  const sending = w.spawn(['--send', 'please run touch begun && sleep 100;', '--wait'], { cwd });
  await until(() => existsSync(join(cwd, 'begun')));
  await box.tmux('send-keys', ...({ grok: ['C-c'] }[name] ?? ['Escape']));
  if (name === 'opencode') await box.shows(/again to interrupt/).then(() => box.tmux('send-keys', 'Escape'));
  expect(await sending.done).toMatchObject({ code: 1, stderr: expect.stringContaining('interrupted') });
  expect(JSON.parse((await box.sandy('--wait', '--json')).stdout).agents).toEqual([
    { agent: name, activity: 'idle', failed: true },
  ]);
});
