// Runs bench/*.bench.ts and prints one table. Start it with `npm run bench -- [--json] [NAME...]`.
import { mkdirSync, readdirSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { build } from 'esbuild';

const { values, positionals } = parseArgs({ options: { json: { type: 'boolean' } }, allowPositionals: true });
const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const files = readdirSync(here('.')).filter((file) => file.endsWith('.bench.ts'));

// Node 20 runs no TypeScript. The bundle lies as deep as test/lab/, so the kit still finds dist/.
const outfile = here('../.build/bench/all.mjs');
mkdirSync(here('../.build/bench'), { recursive: true });
await build({
  stdin: {
    resolveDir: here('.'),
    contents: `
      export { report } from './report.ts';
      ${files.map((file, index) => `import { measures as m${index} } from './${file}';`).join('\n')}
      export const measures = [${files.map((_, index) => `...m${index}`)}];`,
  },
  bundle: true,
  packages: 'external',
  platform: 'node',
  format: 'esm',
  outfile,
});

const { report, measures } = await import(outfile);
const chosen = measures.filter(
  ({ name }) => positionals.length === 0 || positionals.some((part) => name.includes(part)),
);
if (chosen.length === 0) {
  console.error(`No benchmark matches. There are:\n${measures.map(({ name }) => `  ${name}`).join('\n')}`);
  process.exit(2);
}
process.exitCode = await report(chosen, values.json === true);
