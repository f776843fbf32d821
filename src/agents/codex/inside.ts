import { copyFileSync, existsSync, renameSync } from 'node:fs';
import type { NoticeResult } from '../../link/protocol.ts';
import { makeFolder, namesIn, removeTree } from '../../shared/files.ts';
import type { JsonObject } from '../../shared/json.ts';
import { AGENTS_DIR } from '../../shared/layout.ts';
import { isOlder } from '../../shared/release.ts';
import { hasFlag, unlessGiven, withoutContinue, withResumeAndPromptLast, withResumeAs } from '../arguments.ts';
import { hasOwnText, writeNoteBlock, writeSkills } from '../common/instructions.ts';
import { BUSY, pasteNotice, pastePrompt, type ScreenPatterns, stateOf, whyNoPaste } from '../common/paste.ts';
import { layered, updateSettings } from '../common/settings-file.ts';
import { TOML_SETTINGS } from '../common/toml.ts';
import { transcriptSizes, watchTranscripts } from '../common/transcripts.ts';
import { subcommandAt } from '../prompt.ts';
import type { AgentInside, AgentPlace, Pane } from '../types.ts';
import { type CodexOptions, codex } from './index.ts';
import { follow } from './transcript.ts';

const SCREEN: ScreenPatterns = {
  // The box is drawn before the dialogs of a start, and the footer with the model after them.
  // It ends at a rule or, in a theme with none, at a blank line.
  input: /^›(?! \d+\. )(.*(?:\n(?: .*)?)*?(?=\n─)|.*(?:\n {2}(?=.*\S).*)*)\n(?:─+| *)\n +(?!\? )\S/,
  empty: /^Ask Codex to do anything$/,
  // An answer may have the same words, but the line that closes its turn follows them.
  busy: /\(\d[\dhms ]* • esc to(?![\s\S]*Worked for)/,
  dialog: /^[›>] \d+\. |enter (to )?(select|confirm|continue)|esc (to )?(go )?back/im,
};

export const inside: AgentInside = {
  seed,
  command,
  promptCommand,
  state: async (pane) => stateOf(SCREEN, await pane.screen()),
  whyBlocked,
  notify,
  send: (pane, text) => pastePrompt(SCREEN, pane, text),
  follow,
  acpCommand,
};

const DEFAULTS = {
  sandbox_mode: 'danger-full-access',
  check_for_update_on_startup: false,
  // Where it cannot be sent, each exit waits five seconds for it.
  analytics: { enabled: false },
  // The daemon copies the whole package into the sandbox's folder.
  features: { daemon_auto_start: false },
  notice: { hide_full_access_warning: true, hide_rate_limit_model_nudge: true, hide_world_writable_warning: true },
};
/** The bash sandy pinned these, and each now opens a dialog that offers its successor. */
const OLD_PINS = ['gpt-5.4', 'gpt-5.5'];
const ADAPTER_NODE = '22.15.0';

function seed({ home, workspace, note, skills, env }: AgentPlace): string[] {
  const folder = `${home}/.codex`;
  if (env.CODEX_SQLITE_HOME) forkDatabases(folder, env.CODEX_SQLITE_HOME);
  removeTree(`${folder}/thread-writer-locks`);
  writeNoteBlock(`${folder}/AGENTS.md`, note);
  // While this file has any text, Codex reads it in place of the other.
  const override = `${folder}/AGENTS.override.md`;
  if (hasOwnText(override)) writeNoteBlock(override, note);
  else removeTree(override);
  writeSkills(`${folder}/skills`, skills);
  const trust = { projects: { [workspace]: { trust_level: 'trusted' } } };
  return updateSettings(`${folder}/config.toml`, TOML_SETTINGS, (own) => layered(DEFAULTS, withoutOldPin(own), trust));
}

/** Codex's databases hold each conversation's whole path. So those that the bash sandy reads stay as they are. */
function forkDatabases(folder: string, own: string): void {
  if (existsSync(own)) return;
  const draft = `${own}.new`;
  makeFolder(draft);
  for (const name of namesIn(folder).filter((it) => /^(?!logs_).*\.sqlite(-wal)?$/.test(it)))
    copyFileSync(`${folder}/${name}`, `${draft}/${name}`);
  renameSync(draft, own);
}

function withoutOldPin(settings: JsonObject): JsonObject {
  const { model, ...rest } = settings;
  // This sandy writes that key, so a model that is chosen from now on stays.
  const isFromBash = !('check_for_update_on_startup' in rest);
  return isFromBash && OLD_PINS.includes(String(model)) ? rest : settings;
}

function command({ args, options }: AgentPlace, mode: 'interactive' | 'headless'): string[] {
  const { model, skipPermissions } = options as CodexOptions;
  const given = withoutContinue(args);
  // The bypass flag cannot stand beside an approval policy. The read-only sandbox can, and the policy needs it.
  const chosen =
    hasFlag(given, '--sandbox', '-s', '--dangerously-bypass-approvals-and-sandbox') ||
    (skipPermissions && hasFlag(given, '--ask-for-approval', '-a'));
  // Codex asks only before it leaves its own sandbox, so with full access it never would.
  const access = skipPermissions ? '--dangerously-bypass-approvals-and-sandbox' : '--sandbox=read-only';
  const flags = [...(chosen ? [] : [access]), ...unlessGiven(given, ['--model', '-m'], model)];
  if (mode === 'interactive')
    return ['codex', '--no-daemon', ...flags, ...withResumeAs(given, (id) => (id ? ['resume', id] : ['resume']))];
  const start = ['codex', 'exec', '--skip-git-repo-check', ...flags];
  const at = subcommandAt(given, codex, 'headless');
  if (at === undefined) return [...start, ...withResumeAndPromptLast(given, (id) => ['resume', id || '--last'])];
  // `review` is a subcommand of `exec` too. Codex refuses a flag that comes twice.
  const rest = given[at] === 'review' ? given : given.toSpliced(at, 1);
  return [...start, ...rest.filter((arg) => arg !== '--skip-git-repo-check')];
}

function promptCommand(place: AgentPlace, conversation: string | undefined): string[] {
  const args = withoutContinue(place.configuredArgs ?? []).filter((arg) => arg !== '--json');
  return [...command({ ...place, args }, 'headless'), '--json', ...(conversation ? ['resume', conversation] : []), '-'];
}

function acpCommand({ args, options }: AgentPlace): { argv: string[]; env: Record<string, string> } {
  // On the native engine the adapter runs on sandy's own Node.
  if (isOlder(process.version, ADAPTER_NODE))
    throw new Error(
      `Codex's adapter needs Node ${ADAPTER_NODE}, and has ${process.version}. Run sandy on a newer Node, or on a container engine.`,
    );
  return {
    argv: [`${AGENTS_DIR}/codex-acp/bin/codex-acp`, ...args],
    env: {
      CODEX_PATH: `${AGENTS_DIR}/codex/bin/codex`,
      INITIAL_AGENT_MODE: options.skipPermissions ? 'agent-full-access' : 'read-only',
    },
  };
}

/** A message that is queued during a turn leaves no evidence until that turn has ended, so it waits here. */
async function whyBlocked(pane: Pane): Promise<string | undefined> {
  if (!openThread(pane.place)) return whyNoPaste(SCREEN, pane);
  return stateOf(SCREEN, await pane.screen()) === 'busy' ? BUSY : undefined;
}

async function notify(pane: Pane, text: string): Promise<NoticeResult> {
  const sessions = `${pane.place.home}/.codex/sessions`;
  const thread = openThread(pane.place);
  if (!thread) return pasteNotice(SCREEN, pane, text, sessions);
  const evidence = watchTranscripts(sessions);
  const failure = await pane.place.run(['codex', 'queue', `--thread=${thread}`, `--message=${text}`], 15_000);
  return failure ? { outcome: 'unknown', reason: `codex queue failed: ${failure}` } : evidence(text);
}

/** The one thread that is open, once it has had a turn. Before that `codex queue` does not know it. */
function openThread({ home }: AgentPlace): string | undefined {
  const locks = namesIn(`${home}/.codex/thread-writer-locks`);
  const [thread, other] = locks.flatMap((name) => /^([0-9a-f-]{36})\.lock$/.exec(name)?.[1] ?? []);
  if (!thread || other) return undefined;
  return [...transcriptSizes(`${home}/.codex/sessions`).keys()].some((path) => path.includes(thread))
    ? thread
    : undefined;
}
