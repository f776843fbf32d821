// Writes types/: the declarations of the library's exports, and of all that those import. Only the package needs them.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';

const root = join(import.meta.dirname, '..');
const types = join(root, 'types');
const all = mkdtempSync(join(tmpdir(), 'sandy-types-'));

try {
  const flags = ['--noEmit', 'false', '--declaration', '--emitDeclarationOnly', '--rootDir', 'src', '--outDir', all];
  execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', ...flags], { cwd: root, stdio: ['ignore', 2, 2] });
  rmSync(types, { recursive: true, force: true });
  const needed = new Set(['api/index.d.ts']);
  for (const name of needed) {
    const text = readFileSync(join(all, name), 'utf8').replace(/(?<=['"])(\.[^'"]*)\.ts(?=['"])/g, (_, path) => {
      needed.add(join(dirname(name), `${path}.d.ts`));
      return `${path}.js`;
    });
    mkdirSync(dirname(join(types, name)), { recursive: true });
    writeFileSync(join(types, name), text);
  }
} finally {
  rmSync(all, { recursive: true, force: true });
}
