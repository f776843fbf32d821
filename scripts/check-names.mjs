// Fails when code names an agent or an engine outside its own folder. Comments may.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const ENGINES = /docker(?!file|\.io\/)|podman|bwrap|bubblewrap|'native'|native ?engine|engines\/(container|native)/i;
const ANY = /.+/;

/** A path, and the text that may stand in the files below it. */
const EXCEPTIONS = [
  // The lists and tables in which they are entered.
  ['agents/index.ts', ANY],
  ['config/keys.ts', ANY],
  ['cli/flags.ts', /description: '.*?'/],
  ['host/system-packages.ts', /'bwrap' \? 'bubblewrap'/],
  ['api/doctor.ts', /^ {2}tmux: '.*'/],
  // The host's own agents read these paths, whichever agent the sandbox runs.
  ['protection/host-tools.ts', ANY],
  ['protection/protected-paths.ts', /'[\w./-]+'/g],
  ['store/layout.ts', /'(\.\w+\/\w+|workspace-[\w-]+|bubblewrap\.json)'/g],
  // Released spellings, which choose nothing.
  ['shared/layout.ts', /^export const (FIXED_HOME|SANDBOX_USER|HOST_ALIAS) .*/],
  ['plan/channels.ts', /@claude-plugins-official/],
  // The provider's name, not the agent's.
  ['agents/opencode/providers.ts', /'\w*GEMINI_\w+'/g],
  ['agents/setup/secrets.ts', /^ {2}'.*'|^const KEY_NAME .*/],
  // These agents read Claude Code's set-up as well as their own.
  ['agents/grok/user-setup.ts', /claude/gi],
  ['agents/opencode/user-setup.ts', /claude/gi],
  // The demo plays one agent, and its model speaks each provider's protocol.
  ['cli/demo/', /claude|gemini/gi],
  // The bash sandy ran only on Docker, and these report on what it left or clear it.
  ['api/upkeep/state.ts', /\S*docker\S*/gi],
  ['api/upkeep/garbage.ts', /\S*docker-state/],
  ['compat/bash-daemons.ts', ANY],
  ['api/upkeep/erase.ts', /\S*docker-state/],
];

const source = process.argv[2] ?? join(import.meta.dirname, '../src');
const files = readdirSync(source, { recursive: true }).filter((file) => file.endsWith('.ts'));
const owners = [
  { folder: 'engines/', names: ENGINES },
  ...files
    .flatMap((file) => /^agents\/(\w+)\/index\.ts$/.exec(file)?.[1] ?? [])
    .map((agent) => ({ folder: `agents/${agent}/`, names: new RegExp(agent, 'i') })),
];

const faults = files.flatMap((file) => {
  const [, allowed = /^/] = EXCEPTIONS.find(([path]) => file.startsWith(path)) ?? [];
  const others = owners.filter(({ folder }) => !file.startsWith(folder));
  const lines = readFileSync(join(source, file), 'utf8').split('\n');
  return lines.flatMap((line, index) => {
    const code = /^\s*(\/\/|\/?\*)/.test(line) ? '' : line.replace(allowed, '');
    return others
      .filter(({ names }) => names.test(code))
      .map(({ folder, names }) => `src/${file}:${index + 1}: "${code.match(names)[0]}" belongs in src/${folder}`);
  });
});

for (const fault of faults) console.error(fault);
process.exitCode = faults.length > 0 ? 1 : 0;
