// Claude Code under sandy on the native engine, against the same install with no sandbox.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { FIXED_HOME } from '../src/shared/layout.ts';
import { poll } from '../src/shared/waiting.ts';
import { identifySandbox } from '../src/store/identity.ts';
import { NATIVE, on } from '../test/lab/engines.ts';
import { runThenReport } from '../test/lab/model.ts';
import type { Terminal } from '../test/lab/terminal.ts';
import type { World } from '../test/lab/world.ts';
import { compare, type Measure, timed } from './measure.ts';

const AT_PROMPT = /bypass permissions on/;

/** As after one launch with the internet. Otherwise Claude tries to clone them during every turn. */
function fetchMarketplaces(w: World, cwd: string) {
  const state = join(w.sandyHome, 'sandboxes', identifySandbox(cwd).id, 'claude');
  const { extraKnownMarketplaces } = JSON.parse(readFileSync(join(state, 'settings.json'), 'utf8'));
  for (const [name, marketplace] of Object.entries<object>(extraKnownMarketplaces)) {
    const folder = `plugins/marketplaces/${name}`;
    const listing = { name, owner: { name: 'lab' }, plugins: [] };
    w.write(join(state, folder, '.claude-plugin/marketplace.json'), JSON.stringify(listing));
    Object.assign(marketplace, { installLocation: `${FIXED_HOME}/.claude/${folder}`, lastUpdated: new Date() });
  }
  w.write(join(state, 'plugins/known_marketplaces.json'), JSON.stringify(extraKnownMarketplaces));
}

/** A project that has had one launch, and the command and variables that run its Claude Code with no sandbox. */
async function project(w: World) {
  const cwd = on(NATIVE, w).workspace('app', { git: true, files: { 'README.md': 'hello\n' } });
  w.env.SANDY_TOOLCHAINS = undefined;
  await w.model(runThenReport('echo hello'));
  await timed(() => w.sandy(['--exec', 'true'], { cwd }));
  fetchMarketplaces(w, cwd);
  const { stdout } = await w.run(['sh', '-c', 'ls -dt "$SANDY_HOME"/agents/claude-*/bin/claude']);
  const bare = [stdout.split('\n')[0], '--permission-mode', 'bypassPermissions'];
  return { cwd, bare, env: { IS_SANDBOX: '1', HOME: w.workspace('bare-home') } };
}

/** As for a user who has answered Claude's first questions before. */
function answerDialogs(w: World, home: string, cwd: string) {
  const state = {
    hasCompletedOnboarding: true,
    hasSeenAutoDefaultNudge: true,
    customApiKeyResponses: { approved: [w.env.ANTHROPIC_API_KEY?.slice(-20)], rejected: [] },
    projects: { [cwd]: { hasTrustDialogAccepted: true, hasCompletedProjectOnboarding: true } },
  };
  w.write(join(home, '.claude.json'), JSON.stringify(state));
  w.write(join(home, '.claude/settings.json'), JSON.stringify({ skipDangerousModePermissionPrompt: true }));
}

async function untilPrompt(open: () => Terminal): Promise<number> {
  const started = performance.now();
  const terminal = open();
  const isReady = await poll({ timeoutMs: 30_000, everyMs: 10 }, () => AT_PROMPT.test(terminal.screen()));
  const elapsed = performance.now() - started;
  if (!isReady) throw new Error(`No prompt came:\n${terminal.screen()}`);
  terminal.type('/exit');
  await terminal.waitFor(/\/exit/);
  terminal.press('Enter');
  await terminal.exited();
  await terminal.close();
  return elapsed;
}

export const measures: Measure[] = [
  {
    name: 'launch: -p with Claude Code on native, to no sandbox',
    unit: 'ms',
    target: { of: 'ratio', atMost: 1.5 },
    async run(w) {
      const { cwd, bare, env } = await project(w);
      return compare(
        9,
        () => timed(() => w.sandy(['-p', 'go'], { cwd })),
        () => timed(() => w.run([...bare, '-p', 'go'], { cwd, env })),
      );
    },
  },
  {
    name: 'launch: Claude Code ready at its prompt on native, to no sandbox',
    unit: 'ms',
    target: { of: 'ratio', atMost: 1.3 },
    async run(w) {
      const { cwd, bare, env } = await project(w);
      answerDialogs(w, env.HOME, cwd);
      return compare(
        9,
        () => untilPrompt(() => w.terminal([], { cwd })),
        () => untilPrompt(() => w.terminalProgram(bare, { cwd, env })),
      );
    },
  },
];
