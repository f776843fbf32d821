// Whatever the latest release left in a home, a live sandbox included, works with this build.
import { cpSync, existsSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { identifySandbox } from '../../../src/store/identity.ts';
import { DOCKER, leftovers, on, until, type World, world } from '../../lab/index.ts';
import { AT_PROMPT, handoffOnce, handoffs, noticedId } from '../handoff/kit.ts';
import { about, peer } from '../peer/kit.ts';
import { type Build, buildRelease, CURRENT, FIXTURES, HAS_HISTORY } from './kit.ts';

const INSTALL_TOOL = `mkdir /tmp/tool && cd /tmp/tool && printf '#!/bin/sh\\necho tool-ran\\n' >run &&
  echo '{"name": "tool", "version": "1.0.0", "bin": {"kept-tool": "run"}}' >package.json &&
  npm pack --silent && npm install --global --offline --silent ./tool-1.0.0.tgz`;
/** One line each for the installed tool, the approved setting, the approved symlink and the saved host. */
const USE_ALL = 'kept-tool; printenv GREETING; cat notes/today; curl -sf site.example.com; curl -sf other.example.com';
const ALL_WORKS = 'tool-ran\nhello\nnoted\nsite\n';

/** Runs one build's programs, and fails unless they succeed. */
function commandsOf(w: World, build: Build) {
  const run = async (argv: string[], cwd?: string) => {
    const { code, stdout, stderr } = await w.run(argv, { cwd });
    expect(code, `${argv.slice(2).join(' ')}\n${stdout}${stderr}`).toBe(0);
    return stdout;
  };
  return {
    sandy: (cwd: string, ...args: string[]) => run([...build.sandy, ...args], cwd),
    sh: (cwd: string, script: string) => run([...build.sandy, '--exec', 'bash', '-c', `${script}; true`], cwd),
    peer: async (...args: string[]) => JSON.parse(await run([...build.peer, ...args, '--json'])),
    /** Attaches, takes one turn and detaches. */
    async say(cwd: string, word: string) {
      const terminal = w.terminalProgram([...build.sandy, '--attach'], { cwd });
      await terminal.waitFor(AT_PROMPT);
      terminal.type(word);
      await terminal.waitFor(new RegExp(word));
      terminal.press('Enter');
      await terminal.waitFor(new RegExp(`Heard ${word}`));
      await terminal.close();
    },
  };
}

async function fillHome(w: World, release: Build, shop: string, billing: string) {
  const old = commandsOf(w, release);
  await old.sandy(shop, '--pair', billing);
  await old.sh(billing, 'true');

  const terminal = w.terminalProgram([...release.sandy, '--exec', 'bash', '-c', INSTALL_TOOL], { cwd: shop });
  for (const questions of [1, 2]) {
    await until(() => terminal.screen().match(/\[y\/N\]/g)?.length === questions, { describe: terminal.screen });
    terminal.type('y');
    terminal.press('Enter');
  }
  expect(await terminal.exited(), terminal.screen()).toBe(0);
  await old.sandy(shop, '--allow', 'site.example.com', '--save');
  await old.sandy(shop, '--start');
  await old.say(shop, 'word-one');

  const send = async (topic: string) =>
    (await old.sh(shop, `echo about-${topic} | sandy-handoff send --to billing --topic ${topic}`)).trim();
  const [answered, waiting] = [await send('port'), await send('price')];
  const handback = (await old.sh(billing, `echo 8042 | sandy-handoff reply ${answered}`)).trim();
  const message = ['--to', `sandy:${billing}`, '--message', 'From a script.'];
  const prepared = (await old.peer('handoff', 'prepare', ...message)).handoff.correlationId;
  const sent = (await old.peer('send', ...message)).handoff.correlationId;
  return { answered, waiting, handback, message, prepared, sent };
}

if (HAS_HISTORY) {
  test("the release's home and its live sandbox work with this build", { timeout: 300_000 }, async () => {
    const w = on(DOCKER, world({ env: { GREETING: 'hello' } }));
    const release = await buildRelease(w);
    w.defer(() => w.sandy(['--stop-all', '--yes']));
    const model = await w.model((turn) => ({
      text: `Heard ${turn.input.match(/word-\w+/g)?.at(-1) ?? noticedId(turn)}`,
    }));
    for (const name of ['site', 'other'])
      await w.host(`${name}.example.com`).serve((_, response) => response.end(`${name}\n`));
    w.write('.sandy/config', 'SANDY_EGRESS_STRICT=1\nSANDY_HANDOFF_INTERVAL=0\n');
    const shop = w.workspace('shop', { git: true, files: { '.sandy/config': 'SANDY_EXTRA_ENV=GREETING\n' } });
    symlinkSync(w.workspace('notes', { files: { today: 'noted\n' } }), join(shop, 'notes'));
    const billing = w.workspace('billing');
    const { answered, waiting, handback, message, prepared, sent } = await fillHome(w, release, shop, billing);

    const now = commandsOf(w, CURRENT);
    const container = async () =>
      JSON.parse(await now.sandy(shop, '--print-state')).running_containers.find(
        ({ sandbox }) => sandbox === identifySandbox(shop).id,
      );

    // Under the release's supervisor.
    const first = await container();
    expect(first).toMatchObject({ daemon: true });
    expect(await now.sandy(shop, '--list')).toMatch(/^~\/shop +claude +docker +background .* 1 waiting$/m);
    expect(await now.sh(shop, USE_ALL)).toBe(ALL_WORKS);
    await now.say(shop, 'word-two');
    expect((await handoffs(w)).slice(0, 3)).toMatchObject([
      { id: answered, answered_by: handback },
      { id: waiting, reason: 'awaiting_approval' },
      { id: handback, reason: 'awaiting_approval' },
    ]);
    await now.sandy(shop, '--handoffs', '--approve', handback);
    await model.waitForTurn(new RegExp(handback));
    await handoffOnce(w, handback, (one) => one.notified_at);

    expect(await now.peer('send', ...message, '--correlation-id', prepared)).toMatchObject({ submitted: true });
    expect(await peer(w, ['send', ...message, '--correlation-id', sent])).toMatchObject({
      reason: 'handoff_already_attempted',
    });

    // The release's guest, under this build's supervisor.
    const pid = Number(readFileSync(join(w.sandyHome, 'sandboxes', `.${identifySandbox(shop).id}.lock/pid`), 'utf8'));
    process.kill(pid, 'SIGKILL');
    await until(() => !existsSync(`/proc/${pid}/fd/0`));
    await now.sandy(shop, '--start');
    expect((await container()).id).toBe(first.id);
    expect(await now.sh(shop, USE_ALL)).toBe(ALL_WORKS);
    await now.say(shop, 'word-three');

    // This build alone. With no terminal, a lost approval could not be asked for again.
    expect(await now.sandy(shop, '--update-sessions', '--yes', '--workspace', shop)).toContain('Restarted: 1');
    expect((await container()).id).not.toBe(first.id);
    expect(await now.sh(shop, USE_ALL)).toBe(ALL_WORKS);
    await now.say(shop, 'word-four');
    expect(model.requests.some(({ body }) => body.includes('Heard word-one') && body.includes('word-four'))).toBe(true);

    await now.sandy(shop, '--handoffs', '--approve', waiting);
    const read = await now.sh(
      billing,
      `sandy-handoff read ${waiting}; sandy-handoff ack ${sent}; sandy-handoff targets`,
    );
    expect(read).toMatch(/about-price[\s\S]*shop.*running/);
    expect((await now.peer(...about('status', sent))).handoff.state).toBe('acknowledged');

    await now.sandy(shop, '--stop');
    expect(await leftovers(w)).toEqual([]);
  });
}

test('the frozen samples of a home work with this build', async () => {
  const [mail, daemon] = ['handoff/v1', 'home/v1'].map((sample) => {
    const w = world();
    cpSync(join(FIXTURES, sample), w.sandyHome, { recursive: true });
    return w;
  });
  const { id } = (await handoffs(mail)).find(({ kind }) => kind === 'handback');
  expect((await mail.sandy(['--handoffs', '--show', id])).code).toBe(0);
  expect((await mail.sandy(['--handoffs', '--approve', id])).code).toBe(0);
  expect((await handoffs(mail)).find((one) => one.id === id).approved_at).toEqual(expect.any(String));
  expect((await handoffs(mail))[0]).toMatchObject({ topic: 'question', answered_by: id });

  expect(await peer(daemon, ['handoff', 'list'])).toMatchObject({ code: 0, handoffs: [{ to: expect.any(String) }] });
  const { sandboxes } = JSON.parse((await daemon.sandy(['--print-state'])).stdout);
  expect(sandboxes).toMatchObject([{ name: 'app-61d6f6a5' }]);
});
