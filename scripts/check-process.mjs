// Fails when code outside the CLI uses the process's stdio, signals, current directory or environment.
// The library runs all that code inside other people's programs.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** The CLI, and what runs inside the sandbox. The self-test holds the texts of scripts that do. */
const OWN_PROCESS = /^(cli\/|guest\/|agents\/\w+\/hooks\/|shared\/loader\.ts|api\/self-test\/guarantees\.ts)/;
const USES =
  /\bprocess\.(env|std(in|out|err)|cwd|chdir|umask|argv|title|exit|on|once|send)\b|\bconsole\.|'node:tty'|'inherit'/;

const source = process.argv[2] ?? join(import.meta.dirname, '../src');
const faults = readdirSync(source, { recursive: true })
  .filter((file) => file.endsWith('.ts') && !OWN_PROCESS.test(file))
  .flatMap((file) =>
    readFileSync(join(source, file), 'utf8')
      .split('\n')
      .flatMap((line, index) => {
        const use = /^\s*(\/\/|\/?\*)/.test(line) ? undefined : USES.exec(line)?.[0];
        return use ? [`src/${file}:${index + 1}: ${use} belongs in src/cli. Take it from the Context.`] : [];
      }),
  );

for (const fault of faults) console.error(fault);
process.exitCode = faults.length > 0 ? 1 : 0;
