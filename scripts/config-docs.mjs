// Writes the table of keys in docs/configuration.md. With --check, fails if that would change it.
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

function row([name, key]) {
  const fromWorkspace = { passive: 'yes', privileged: 'with approval', 'env-only': 'no, environment only' }[key.tier];
  const cells = [
    `\`${name}\``,
    key.type.choices?.map((choice) => `\`${choice}\``).join(', ') ?? key.type.name,
    key.default ? `\`${key.default}\`` : '',
    isJudgedByValue(name) ? 'to tighten; else with approval' : fromWorkspace,
    `${key.description}${key.stability === 'experimental' ? ' Experimental.' : ''}`,
  ];
  return `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
}

const before = readFileSync(page, 'utf8');
const table = [
  '| Key | Type | Default | A workspace may set it | Meaning |',
  '|---|---|---|---|---|',
  ...Object.entries(KEYS).map(row),
];
const after = `${before.split(MARK)[0]}${MARK}\n\n${table.join('\n')}\n`;
// The formatter pads the table.
const unpadded = (text) => text.replace(/ *\| */g, '|').replace(/-{3,}/g, '---');
const isStale = unpadded(after) !== unpadded(before);
if (isStale && !process.argv.includes('--check')) writeFileSync(page, after);
else if (isStale) {
  console.error('docs/configuration.md is stale. Run: npm run format');
  process.exitCode = 1;
}
