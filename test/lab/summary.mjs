// The last words of scripts/test, from the reports in the given folder. In CI, a skip is a failure.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';

const report = (name) => join(process.argv[2], name);
const failures = existsSync(report('check.failed')) ? ['npm run check'] : [];
/** By reason, the files or tests that it kept from running. */
const skips = new Map();
let skipped = 0;
let passed = 0;

for (const project of ['unit', 'integration', 'e2e']) {
  if (existsSync(report(`${project}.skipped`))) skipProject(project);
  else if (existsSync(report(`${project}.json`))) countProject(project);
  else failures.push(`the ${project} tests did not run to their end`);
}
if (passed + failures.length === 0) failures.push('no test ran');

for (const [reason, lines] of skips) {
  console.log(`skipped, since ${reason}:`);
  for (const line of lines) console.log(`  ${line}`);
}
for (const failure of failures) console.log(`failed: ${failure}`);
const failed = failures.length + (process.env.CI === 'true' ? skipped : 0);
console.log(`${passed} passed, ${failed} failed`);
process.exitCode = failed === 0 ? 0 : 1;

function skip(reason, lines, count) {
  skips.set(reason, [...(skips.get(reason) ?? []), ...lines]);
  skipped += count;
}

/** One line for each folder. */
function skipProject(project) {
  const files = readdirSync(`test/${project}`, { recursive: true }).filter((file) => file.endsWith('.test.ts'));
  const lines = [...grouped(files.sort(), dirname)].map(
    ([folder, inside]) =>
      `${join('test', project, folder)}/: ${inside.map((it) => basename(it, '.test.ts')).join(', ')}`,
  );
  skip(readFileSync(report(`${project}.skipped`), 'utf8').trim(), lines, files.length);
}

function countProject(project) {
  const before = failures.length;
  const files = JSON.parse(readFileSync(report(`${project}.json`), 'utf8')).testResults;
  for (const file of files) {
    const path = relative('.', file.name);
    const tests = file.assertionResults;
    const failedTests = tests.filter(({ status }) => status === 'failed');
    passed += tests.filter(({ status }) => status === 'passed').length;
    failures.push(...failedTests.map(({ fullName }) => `${path}: ${fullName}`));
    if (file.status === 'failed' && failedTests.length === 0) failures.push(path);
    const notRun = tests.filter(({ status }) => status !== 'passed' && status !== 'failed');
    const otherwise = file.status === 'failed' ? 'their file failed' : 'a filter or a condition leaves them out';
    for (const [reason, some] of grouped(notRun, ({ meta }) => meta?.skipReason ?? otherwise)) {
      // A file may run twice, with other engines each time.
      const isWhole = some.length === tests.length && files.filter(({ name }) => name === file.name).length === 1;
      const names = isWhole ? ['every test'] : some.map(({ fullName }) => fullName);
      skip(
        reason,
        names.map((name) => `${path}: ${name}`),
        some.length,
      );
    }
  }
  if (failures.length === before && existsSync(report(`${project}.failed`))) {
    failures.push(`an error outside any ${project} test`);
  }
}

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) groups.set(keyOf(item), [...(groups.get(keyOf(item)) ?? []), item]);
  return groups;
}
