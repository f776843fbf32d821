// Fails when code outside store/ spells out a name under SANDY_HOME. It judges a directory by its variable's name.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const DIRECTORY = String.raw`(?:[\w.]+\.)?(?:home|sandyHome|(?:sandbox|sandboxes|run|runs|mounts|cache|lock|approvals|guests|installs)Dir)`;
/** With a call's arguments, if it is a function. */
const EXPRESSION = String.raw`(?:[\w.]+ \?\? )?${DIRECTORY}(?:\((?:[^()]|\([^()]*\))*\))?`;
/** A quoted name, a template, or a constant that is not a member of one of store's tables. */
const NAME = String.raw`(?:['\x60]|[A-Z][A-Z_]+\b(?![.[]))`;
const JOINED = new RegExp(
  String.raw`\b(?:join|resolve)\(\s*${EXPRESSION},\s*${NAME}|\$\{${EXPRESSION}\}/(?!\$\{(?:[a-z]|[A-Z_]+\.))`,
  'g',
);
/** In these, `home` is the user's or the sandbox's. */
const OTHER_HOMES = /^(guest\/|agents\/|facts\/pnpm-store\.ts$)/;

const source = process.argv[2] ?? join(import.meta.dirname, '../src');
const faults = readdirSync(source, { recursive: true })
  .filter((file) => file.endsWith('.ts') && !file.startsWith('store/'))
  .flatMap((file) => {
    const text = readFileSync(join(source, file), 'utf8');
    return [...text.matchAll(JOINED)]
      .filter(([code]) => !/guest\.home\b/.test(code) && !(OTHER_HOMES.test(file) && /\bhome\b/.test(code)))
      .map(
        ({ index }) =>
          `src/${file}:${text.slice(0, index).split('\n').length} names a path that belongs in src/store/layout.ts`,
      );
  });

for (const fault of faults) console.error(fault);
process.exitCode = faults.length > 0 ? 1 : 0;
