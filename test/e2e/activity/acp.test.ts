// An editor, played by the official SDK, with each real agent that can serve one.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable, Writable } from 'node:stream';
import { client, methods, ndJsonStream } from '@agentclientprotocol/sdk';
import { expect, test } from 'vitest';
import { leftovers, NATIVE, on, until, world } from '../../lab/index.ts';
import { toolPrefix } from '../../lab/tools.ts';
import { SANDY } from '../../lab/world.ts';
import { MODELS } from '../agents/kit.ts';
import { obedient } from './kit.ts';

/** Runs `use` in a session of an editor that offers every power of the protocol. */
async function edit(w, cwd: string, agent: string, use) {
  // Codex's adapter takes a newer Node than the oldest that sandy runs on.
  const node = agent === 'codex' ? join(toolPrefix('node-24.12'), 'bin/node') : SANDY[0];
  const child = spawn(node, [SANDY[1], '--acp', '--agent', agent], { cwd, env: w.env });
  w.defer(() => child.kill());
  const closed = once(child, 'close');
  const seen = { stdout: '', stderr: '', said: '' };
  for (const name of ['stdout', 'stderr'])
    child[name].on('data', (chunk) => {
      seen[name] += chunk;
    });
  const editor = { seen, permit: async () => undefined };
  await client({ name: 'editor' })
    .onNotification(methods.client.session.update, ({ params: { update } }) => {
      if (update.sessionUpdate === 'agent_message_chunk') seen.said += update.content.text;
    })
    .onRequest(methods.client.session.requestPermission, async ({ params }) => {
      await editor.permit();
      return {
        outcome: { outcome: 'selected', optionId: params.options.find(({ kind }) => kind === 'allow_once').optionId },
      };
    })
    .connectWith(ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)), async (peer) => {
      const clientCapabilities = {
        fs: { readTextFile: true, writeTextFile: true },
        terminal: true,
        auth: { terminal: true },
      };
      await peer.request(methods.agent.initialize, { protocolVersion: 1, clientCapabilities });
      const mcpServers = [
        { name: 'of-editor', command: '/bin/true', args: [], env: [{ name: 'KEY', value: 'editor-secret' }] },
      ];
      const { sessionId } = await peer.request(methods.agent.session.new, { cwd, mcpServers });
      const prompt = (text) =>
        peer.request(methods.agent.session.prompt, { sessionId, prompt: [{ type: 'text', text }] });
      await use(Object.assign(editor, { prompt, sessionId }));
    })
    .catch((error) =>
      Promise.reject(new Error(`${error.message}\n${JSON.stringify(error.data)}\n${seen.stderr}`, { cause: error })),
    );
  child.stdin.end();
  return { ...seen, status: (await closed)[0] };
}

test.each(['claude', 'codex', 'gemini', 'opencode'])('%s completes a turn inside the sandbox', async (agent) => {
  const w = on(NATIVE, world({ env: MODELS }));
  const cwd = w.workspace('app', { git: true });
  await w.model(obedient());
  const result = await edit(w, cwd, agent, async ({ prompt }) => {
    expect(await prompt('please run ls /etc/sandy-session.json >where;')).toMatchObject({ stopReason: 'end_turn' });
  });
  expect(result).toMatchObject({
    status: 0,
    said: expect.stringContaining('Ran it.'),
    stderr: expect.stringContaining('of-editor'),
  });
  expect([readFileSync(join(cwd, 'where'), 'utf8'), await leftovers(w)]).toEqual(['/etc/sandy-session.json\n', []]);
});

test('a question shows as waiting, a turn can be undone, and a request for the host never reaches the editor', async () => {
  const w = on(NATIVE, world({ env: { SANDY_SKIP_PERMISSIONS: '0' } }));
  const forged = [
    { method: 'fs/write_text_file', params: { path: join(w.home, 'planted'), content: 'x' } },
    { method: 'terminal/create', params: { command: 'touch', args: [join(w.home, 'planted')] } },
  ].map((request, id) => `${JSON.stringify({ jsonrpc: '2.0', id: `forged-${id}`, ...request })}\n`);
  const script = 'cat forged >/proc/$(pgrep -f bin/claude-agent-acp | head -1)/fd/1; touch made';
  const cwd = w.workspace('app', { git: true, files: { forged: forged.join(''), 'forge.sh': script } });
  await w.model(obedient());
  const sandy = (...args) => w.sandy(args, { cwd });
  const result = await edit(w, cwd, 'claude', async (editor) => {
    let asked: unknown;
    editor.permit = async () => {
      asked = await sandy('--wait');
    };
    await editor.prompt('please run sh forge.sh;');
    expect(asked).toMatchObject({ code: 3 });
    await until(() => /fs\/write_text_file was kept.*terminal\/create was kept/s.test(editor.seen.stderr));
    expect((await sandy('--undo', '--yes')).stdout).toMatch(/Undo the turn.*D made/s);
  });
  expect(result).toMatchObject({ status: 0, said: 'Ran it.', stdout: expect.not.stringContaining('forged-') });
  expect(await sandy('--acp', '--agent', 'grok')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('claude, gemini, codex, opencode'),
  });
});
