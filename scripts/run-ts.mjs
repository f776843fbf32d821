// Node 20 runs no TypeScript, so scripts that use the lab's kit are bundled first.
import { mkdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { build } from 'esbuild';

/** Imports the module whose source is `contents`. Its imports are relative to `resolveDir`. */
export async function importTypeScript(contents, resolveDir) {
  // The bundle lies as deep as test/lab/, so the kit still finds dist/.
  const folder = join(import.meta.dirname, '../.build/scripts');
  const outfile = join(folder, `${process.pid}.mjs`);
  mkdirSync(folder, { recursive: true });
  const format = { platform: 'node', format: 'esm', packages: 'external' };
  await build({ stdin: { contents, resolveDir }, bundle: true, outfile, ...format });
  return import(outfile);
}

if (resolve(process.argv[1]) === import.meta.filename)
  await importTypeScript(`import ${JSON.stringify(resolve(process.argv[2]))};`, '/');
