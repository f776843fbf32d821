import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { agentNamed } from '../../../src/agents/index.ts';
import { hostConfig } from '../../../src/config/load.ts';
import { gatherFacts } from '../../../src/facts/index.ts';
import { createContext } from '../../../src/host/context.ts';
import { formatEntry, Log } from '../../../src/host/log.ts';
import { identifySandbox } from '../../../src/store/identity.ts';
import { locateSandbox, locateWorkspace } from '../../../src/workspace/identity.ts';
import { world } from '../../lab/index.ts';

/** A home whose `path` is a link into the workspace, as a manager of dotfiles makes it. */
function dotfiles(path: string, env = {}) {
  const w = world();
  const kept = join(w.workspace('dotfiles'), 'kept');
  mkdirSync(dirname(join(w.home, path)), { recursive: true });
  symlinkSync(kept, join(w.home, path));
  const said: string[] = [];
  const settings = { HOME: w.home, SANDY_SSH: 'agent', SANDY_GITHUB: 'off', ANTHROPIC_API_KEY: 'dummy', ...env };
  const context = createContext(settings, new Log((entry) => said.push(formatEntry(entry))));
  const workspace = locateWorkspace(context, dirname(kept));
  return {
    w,
    kept,
    said,
    name: identifySandbox(workspace.path).id,
    facts: (path = workspace.path) =>
      gatherFacts(context, locateSandbox(context, path), [agentNamed('claude')], hostConfig(context)),
    relink(to: string) {
      rmSync(kept, { recursive: true });
      symlinkSync(to, kept);
    },
  };
}

test.each(['.claude/settings.json', '.ssh/config'])(
  '~/%s is read, but not through a link in the workspace',
  async (path) => {
    const { w, kept, said, facts, relink } = dotfiles(path);
    w.write(kept, 'meant to be shared');
    expect(JSON.stringify(await facts())).toContain('meant to be shared');
    expect(said).toEqual([]);

    relink(w.write('private', 'not to be shared'));
    expect(JSON.stringify(await facts())).not.toContain('to be shared');
    expect(said.join()).toContain(`leads through ${kept}, a link in a workspace`);
  },
);

test("a link in another sandbox's workspace is not followed either", async () => {
  const { w, name, facts, relink } = dotfiles('.claude/settings.json');
  const other = w.workspace('app');
  w.write(join(w.home, 'dotfiles/kept'), '');
  relink(w.write('private', 'behind the link'));
  expect(JSON.stringify(await facts(other))).toContain('behind the link');

  mkdirSync(join(w.home, '.sandy/sandboxes', name), { recursive: true });
  expect(JSON.stringify(await facts(other))).not.toContain('behind the link');
});

test('the screenshots are mounted, but not through a link in the workspace', async () => {
  const { w, kept, facts, relink } = dotfiles('shots', { SANDY_SCREENSHOT_DIR: '~/shots' });
  mkdirSync(kept);
  expect((await facts()).screenshots).toBe(kept);
  relink(w.workspace('private'));
  await expect(facts()).rejects.toThrow('leads through a link in a workspace');
});

test('a FIFO reads as empty, and keeps no launch waiting', async () => {
  const { kept, facts } = dotfiles('.claude/settings.json');
  execFileSync('mkfifo', [kept]);
  expect((await facts()).agents.claude?.files.settings).toBe('');
});
