// Seeded stand-ins for npm packages, a repository and a TypeScript project, for everyday.bench.ts.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { World } from '../test/lab/world.ts';

type Files = Record<string, string>;

/** The same sequence in every run. */
class Random {
  private state = 1;

  /** Between 0 and 1, and never either. */
  next(): number {
    this.state = (this.state * 48_271) % 0x7fffffff;
    return this.state / 0x7fffffff;
  }

  below(limit: number): number {
    return Math.floor(this.next() * limit);
  }

  /** Log-normal, as the sizes of files and packages are: most lie near the median, and a few far above it. */
  size(median: number): number {
    const normal = Math.sqrt(-2 * Math.log(this.next())) * Math.cos(2 * Math.PI * this.next());
    return Math.ceil(median * Math.exp(1.2 * normal));
  }

  /** About this many bytes of JavaScript, which gzip shrinks to a quarter as it does real code. */
  code(bytes: number): string {
    const name = (): string => `item${this.size(40).toString(36)}`;
    let text = '';
    while (text.length < bytes)
      text += `exports.${name()} = (${name()}) => ${name()}.${name()}(${this.below(1000)});\n`;
    return text;
  }
}

/** Writes tarballs into `folder`. Returns the files of a project that depends on them all, at `registry`. */
export function makePackages(world: World, folder: string, registry: string, count: number): Files {
  const random = new Random();
  const source = join(world.root, 'package');
  const dependencies: Record<string, string> = {};
  const packages: Record<string, object> = { '': { name: 'app', dependencies } };
  mkdirSync(folder);
  for (let index = 0; index < count; index++) {
    const [name, version] = [`library-${index}`, '1.0.0'];
    const file = `${name}-${version}.tgz`;
    world.write(join(source, 'package.json'), JSON.stringify({ name, version }));
    for (let left = random.size(8); left > 0; left--)
      world.write(join(source, `lib/part-${left >> 4}/file-${left}.js`), random.code(random.size(3000)));
    execFileSync('tar', ['-czf', join(folder, file), '-C', world.root, 'package']);
    rmSync(source, { recursive: true });
    const integrity = `sha512-${createHash('sha512')
      .update(readFileSync(join(folder, file)))
      .digest('base64')}`;
    dependencies[name] = version;
    packages[`node_modules/${name}`] = { version, resolved: `${registry}${name}/-/${file}`, integrity };
  }
  return {
    '.gitignore': 'node_modules\n',
    'package.json': JSON.stringify({ name: 'app', dependencies }),
    'package-lock.json': JSON.stringify({ name: 'app', lockfileVersion: 3, packages }),
  };
}

/** A packed, bare repository. Its first commit adds every file, and each later one adds to five of them. */
export function makeRepository(world: World, path: string, fileCount: number, commitCount: number): void {
  const random = new Random();
  const texts = Array.from({ length: fileCount }, () => random.code(random.size(4000)));
  const entry = (index: number): string =>
    `M 644 inline src/part-${index % 100}/file-${index}.js\ndata ${texts[index]?.length}\n${texts[index]}\n`;
  const change = (): string => {
    const index = random.below(fileCount);
    texts[index] += random.code(random.size(300));
    return entry(index);
  };
  const commits = Array.from({ length: commitCount }, (_, number) => {
    const entries = number === 0 ? texts.map((_text, index) => entry(index)) : Array.from({ length: 5 }, change);
    const committer = `committer Test <test@example.com> ${1_600_000_000 + number * 3600} +0000`;
    return `commit refs/heads/main\n${committer}\ndata 7\nChange\n${entries.join('')}`;
  });
  world.git(world.root, 'init', '-q', '--bare', '-b', 'main', path);
  execFileSync('git', ['fast-import', '--quiet'], { cwd: path, env: world.env, input: commits.join('') });
  world.git(path, 'repack', '-adfq');
}

/** Modules that import each other, and a test file for every tenth. `tsc` builds it, and Node's runner tests it. */
export function typeScriptProject(moduleCount: number): Files {
  const random = new Random();
  const files: Files = {
    '.gitignore': 'node_modules\ndist\n',
    'package.json': JSON.stringify({
      name: 'app',
      type: 'module',
      scripts: { build: 'tsc', test: 'node --test test/*.js' },
    }),
    'tsconfig.json': JSON.stringify({
      compilerOptions: {
        strict: true,
        module: 'nodenext',
        rootDir: 'src',
        outDir: 'dist',
        declaration: true,
        sourceMap: true,
      },
      include: ['src'],
    }),
    'src/module-0.ts': 'export const total = (values: number[]): number => values.length;\n',
  };
  for (let index = 1; index < moduleCount; index++) {
    const steps = Array.from({ length: random.size(8) }, (_, step) => step);
    files[`src/module-${index}.ts`] = [
      ...['left', 'right'].map((name) => `import { total as ${name} } from './module-${random.below(index)}.js';`),
      ...steps.map(
        (step) => `export interface Row${step} { id: number; tags: string[] }
export function step${step}(values: number[]): Row${step}[] {
  return values.filter((value) => value % ${2 + random.below(9)} === 0).map((id) => ({ id, tags: [String(id)] }));
}`,
      ),
      `const steps = [${steps.map((step) => `step${step}`).join(', ')}];`,
      'export const total = (values: number[]): number =>',
      '  steps.flatMap((step) => step(values)).length + (values.length % 2 ? left : right)(values);\n',
    ].join('\n');
    if (index % 10 !== 0) continue;
    files[`test/module-${index}.test.js`] = `import assert from 'node:assert';
import test from 'node:test';
import { total } from '../dist/module-${index}.js';
for (let count = 1; count <= 20; count++)
  test(\`\${count} values\`, () => assert.ok(total([...Array(count).keys()]) >= count));
`;
  }
  return files;
}
