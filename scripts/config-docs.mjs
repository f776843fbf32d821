// Writes the list of keys in docs/configuration.md. With --check, fails if that would change it.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';

const root = join(import.meta.dirname, '..');
const page = join(root, 'docs/configuration.md');
const MARK = '<!-- The rest is generated from src/config/keys.ts by `npm run format`. -->';

const contents = "export * from './src/config/keys.ts'; export * from './src/config/loosening.ts';";
const { outputFiles } = await build({
  stdin: { contents, resolveDir: root },
  bundle: true,
  write: false,
  platform: 'node',
  format: 'esm',
});
const { KEYS, isJudgedByValue } = await import(`data:text/javascript,${encodeURIComponent(outputFiles[0].text)}`);

function entry(name) {
  const key = KEYS[name];
  const byTier = { privileged: 'approval', 'env-only': 'environment only' }[key.tier];
  const facts = [
    key.type.choices?.map((choice) => `\`${choice}\``).join(', ') ?? key.type.name,
    key.default && `default \`${key.default}\``,
    isJudgedByValue(name) ? 'approval to loosen' : byTier,
    key.stability === 'experimental' && 'experimental',
  ];
  const line = `- **\`${name}\`** (${facts.filter(Boolean).join('; ')}). ${key.description}`;
  return line.match(/\S.{0,117}(?= |$)|\S+/g).join('\n  ');
}

/** The comments between the keys in the source become the headings. */
function sections() {
  const [, table] = readFileSync(join(root, 'src/config/keys.ts'), 'utf8').split('export const KEYS = {');
  const groups = table
    .split(/^ {2}\/\/ /m)
    .slice(1)
    .map((text) => ({ title: text.split('\n')[0], names: text.match(/(?<=^ {2})[A-Z]\w+(?=:)/gm) ?? [] }));
  const lost = Object.keys(KEYS).filter((name) => !groups.some(({ names }) => names.includes(name)));
  if (lost.length > 0) throw new Error(`Put ${lost.join(', ')} on a line of its own, below a comment, in keys.ts.`);
  return groups.map(({ title, names }) => `### ${title}\n\n${names.map(entry).join('\n')}\n`);
}

const before = readFileSync(page, 'utf8');
const after = `${before.split(MARK)[0]}${MARK}\n\n${sections().join('\n')}`;
const isStale = after !== before;
if (isStale && !process.argv.includes('--check')) writeFileSync(page, after);
else if (isStale) {
  console.error('docs/configuration.md is stale. Run: npm run format');
  process.exitCode = 1;
}
