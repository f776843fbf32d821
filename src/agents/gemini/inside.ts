import { basename, resolve } from 'node:path';
import { stringify } from 'smol-toml';
import type { Skill } from '../../link/guest-plan.ts';
import { namesIn, readText, removeTree, replaceFile } from '../../shared/files.ts';
import { asObject, parseObject } from '../../shared/json.ts';
import { AGENTS_DIR, GUEST_DIR } from '../../shared/layout.ts';
import { argsForPrompt, hasFlag, splitPrompt, unlessGiven, withoutContinue } from '../arguments.ts';
import { MARK, syncMarkedFiles, writeNoteBlock } from '../common/instructions.ts';
import { pasteNotice, pastePrompt, type ScreenPatterns, stateOf, whyNoPaste } from '../common/paste.ts';
import { JSON_SETTINGS, layered, updateSettings } from '../common/settings-file.ts';
import { parseSettings } from '../settings.ts';
import { stringsOf } from '../setup/keys.ts';
import type { AgentInside, AgentPlace, Pane } from '../types.ts';
import { shareConversations } from './conversations.ts';
import type { GeminiOptions } from './index.ts';
import { follow } from './transcript.ts';

const SCREEN: ScreenPatterns = {
  // A sent prompt looks the same, but more than a footer follows it.
  input: /^ [*>] (.*(?:\n {3}.*)*)\n(?:[▀▄─]+ *\n)?(?: \S.*\n){0,4}\s*(?![\s\S])/,
  empty: /^Type your message/,
  // The line starts with a spinner, which tells it from an answer with the same words.
  busy: /^ ?[\u2800-\u28ff] (?:.*\n)??.*\(esc to cancel/m,
  dialog: /^│ +● +\d+\. |Esc to (close|cancel)|Use Enter to select|Enter the authorization code/m,
};

export const inside: AgentInside = {
  seed,
  command,
  promptCommand,
  backgroundSetup,
  state,
  whyBlocked: (pane) => whyNoPaste(SCREEN, pane),
  notify: (pane, text) => pasteNotice(SCREEN, pane, text, `${pane.place.home}/.gemini/tmp`),
  send: (pane, text) => pastePrompt(SCREEN, pane, text),
  follow,
  acpCommand: (place) => ({ argv: [...command(place, 'interactive'), '--acp'] }),
};

/** Gemini names its state in the terminal's title, unless the user has turned that off. */
async function state(pane: Pane): ReturnType<AgentInside['state']> {
  const [shown, title] = [stateOf(SCREEN, await pane.screen()), await pane.title()];
  if (shown === 'dialog' || title.startsWith('✋')) return 'dialog';
  if (/^[✦⏲]/.test(title)) return 'busy';
  return shown;
}

const DEFAULTS = { general: { enableAutoUpdate: false, enableAutoUpdateNotification: false } };
/** They are encrypted for one host name, and unreadable under another. */
const BOUND_TO_A_RUN = ['gemini-credentials.json', 'extension_integrity.json'];

/** One preload lets `web_fetch` accept the addresses that the sandbox's DNS gives. The other follows a lent login. */
function program(env: AgentPlace['env']): string[] {
  const preloads = ['public-addresses.cjs', ...(env.SANDY_LENT_LOGIN ? ['lent-token.cjs'] : [])];
  const flags = preloads.flatMap((name) => ['--require', `${GUEST_DIR}/${name}`]);
  return [process.execPath, ...flags, `${AGENTS_DIR}/gemini/bin/gemini`];
}

function seed(place: AgentPlace): string[] {
  const { home, workspace, note, skills, seeds, env, options } = place;
  shareConversations(place);
  const { authType } = options as GeminiOptions;
  const folder = `${home}/.gemini`;
  for (const name of BOUND_TO_A_RUN) removeTree(`${folder}/${name}`);
  if (seeds.adc && env.GOOGLE_APPLICATION_CREDENTIALS) replaceFile(env.GOOGLE_APPLICATION_CREDENTIALS, seeds.adc);
  // Only the user can call a command, so the model is told where to read each.
  const index = skills.map(
    ({ name, description }) => `- /${name}: ${description} Its steps: \`cat ${folder}/commands/${name}.toml\``,
  );
  writeNoteBlock(
    `${folder}/${instructionsName(folder)}`,
    [note, ...(index.length > 0 ? ['\nSkills:', ...index] : [])].join('\n'),
  );
  syncMarkedFiles(`${folder}/commands`, new Map(skills.map(slashCommand)), (entry) => entry);
  const signIn = authType ? { security: { auth: { selectedType: authType } } } : {};
  return [
    ...updateSettings(`${folder}/settings.json`, JSON_SETTINGS, (own) => layered(DEFAULTS, own, signIn)),
    ...updateSettings(`${folder}/trustedFolders.json`, JSON_SETTINGS, (own) => ({
      ...own,
      [workspace]: 'TRUST_FOLDER',
    })),
  ];
}

function instructionsName(folder: string): string {
  const [chosen] = stringsOf(asObject(parseSettings(readText(`${folder}/settings.json`))?.context).fileName);
  return basename(chosen || 'GEMINI.md');
}

function slashCommand({ name, description, body }: Skill): [string, string] {
  return [`${name}.toml`, `# ${MARK}\n${stringify({ description, prompt: body })}\n`];
}

function command({ args, options, env }: AgentPlace, mode: 'interactive' | 'headless'): string[] {
  const { model, skipPermissions } = options as GeminiOptions;
  const given = withoutContinue(args);
  const yolo = skipPermissions && !hasFlag(given, '--yolo', '-y', '--approval-mode');
  const start = [...program(env), ...(yolo ? ['--yolo'] : []), ...unlessGiven(given, ['--model', '-m'], model)];
  if (mode === 'interactive') return [...start, ...given];
  const { prompt, options: rest } = splitPrompt(given);
  return [...start, ...rest, ...(prompt === undefined ? [] : [`--prompt=${prompt}`])];
}

function promptCommand(place: AgentPlace, conversation: string | undefined): string[] {
  const args = argsForPrompt(place, '--output-format', '-o');
  const resume = conversation ? [`--resume=${conversation}`] : [];
  return [...command({ ...place, args }, 'headless'), '--output-format=stream-json', ...resume];
}

/** Installs each of `SANDY_GEMINI_EXTENSIONS` that the sandbox lacks. */
async function backgroundSetup(place: AgentPlace): Promise<string[]> {
  const { extensions } = place.options as GeminiOptions;
  const warnings: string[] = [];
  for (const source of extensions.filter((wanted) => !isInstalled(place, wanted))) {
    const failure = await place.run(['gemini', 'extensions', 'install', source, '--consent'], 120_000);
    if (failure) warnings.push(`The Gemini extension ${source} was not installed: ${failure}`);
  }
  return warnings;
}

function isInstalled({ home, workspace }: AgentPlace, source: string): boolean {
  const folder = `${home}/.gemini/extensions`;
  const spellings = [source, resolve(workspace, source)];
  return namesIn(folder).some((name) => {
    const record = parseObject(readText(`${folder}/${name}/.gemini-extension-install.json`));
    return name === basename(source, '.git') || spellings.includes(String(record?.source));
  });
}
