// Fails when a file other than src/shared/platform.ts asks which operating system it runs on.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const SEAM = 'shared/platform.ts';
const QUESTIONS = [
  /\b(process|os)\s*(\??\.\s*|\[['"])platform\b/g,
  /\bos\.type\(/g,
  /(?<=import \{[^}]*)\b(platform|type)(?=( as \w+)?\s*(,[^}]*)?\} from '(node:)?(os|process)')/g,
  /\{[^{}]*\bplatform\b[^{}]*\} = process\b/g,
  // A comparison of the name would bring the decision back to the caller.
  /PLATFORM(\.name)? [!=]==|['"]darwin['"]/g,
];

const source = process.argv[2] ?? join(import.meta.dirname, '../src');
const faults = readdirSync(source, { recursive: true })
  .filter((file) => /\.(ts|cjs)$/.test(file) && file !== SEAM)
  .flatMap((file) => {
    const code = readFileSync(join(source, file), 'utf8').replace(/^[ \t]*(\/\/|\/?\*).*/gm, '');
    const lines = QUESTIONS.flatMap((question) => [...code.matchAll(question)]).map(
      ({ index }) => code.slice(0, index).split('\n').length,
    );
    return [...new Set(lines)].map(
      (line) => `src/${file}:${line}: ask for a capability in src/${SEAM}, not for the platform`,
    );
  });

for (const fault of faults) console.error(fault);
process.exitCode = faults.length > 0 ? 1 : 0;
