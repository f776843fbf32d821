// Runs bench/*.bench.ts and prints one table. Start it with `npm run bench -- [--json] [NAME...]`.
import { readdirSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { importTypeScript } from '../scripts/run-ts.mjs';

const { values, positionals } = parseArgs({ options: { json: { type: 'boolean' } }, allowPositionals: true });
const files = readdirSync(import.meta.dirname).filter((file) => file.endsWith('.bench.ts'));

const { report, measures } = await importTypeScript(
  `export { report } from './report.ts';
   ${files.map((file, index) => `import { measures as m${index} } from './${file}';`).join('\n')}
   export const measures = [${files.map((_, index) => `...m${index}`)}];`,
  import.meta.dirname,
);
const chosen = measures.filter(
  ({ name }) => positionals.length === 0 || positionals.some((part) => name.includes(part)),
);
if (chosen.length === 0) {
  console.error(`No benchmark matches. There are:\n${measures.map(({ name }) => `  ${name}`).join('\n')}`);
  process.exit(2);
}
process.exitCode = await report(chosen, values.json === true);
