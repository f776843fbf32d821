// The last words of scripts/test, from the reports in the given folder. In CI, a skip is a failure.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';

const report = (name) => join(process.argv[2], name);
const failures = existsSync(report('check.failed')) ? ['npm run check'] : [];
const skips = [];
let passed = 0;

for (const project of ['unit', 'integration', 'e2e']) {
  if (existsSync(report(`${project}.skipped`))) skipProject(project);
  else if (existsSync(report(`${project}.json`))) countProject(project);
  else failures.push(`the ${project} tests did not run to their end`);
}
if (passed + failures.length === 0) failures.push('no test ran');

for (const skip of skips) console.log(`skipped: ${skip}`);
for (const failure of failures) console.log(`failed: ${failure}`);
const failed = failures.length + (process.env.CI === 'true' ? skips.length : 0);
console.log(`${passed} passed, ${failed} failed`);
process.exitCode = failed === 0 ? 0 : 1;

function skipProject(project) {
  const reason = readFileSync(report(`${project}.skipped`), 'utf8').trim();
  for (const file of readdirSync(`test/${project}`, { recursive: true })) {
    if (file.endsWith('.test.ts')) skips.push(`test/${project}/${file}: ${reason}`);
  }
}

function countProject(project) {
  const before = failures.length;
  for (const file of JSON.parse(readFileSync(report(`${project}.json`), 'utf8')).testResults) {
    const path = relative('.', file.name);
    for (const { status, fullName } of file.assertionResults) {
      if (status === 'passed') passed++;
      else (status === 'failed' ? failures : skips).push(`${path}: ${fullName}`);
    }
    if (file.status === 'failed' && file.assertionResults.every((test) => test.status !== 'failed'))
      failures.push(path);
  }
  if (failures.length === before && existsSync(report(`${project}.failed`))) {
    failures.push(`an error outside any ${project} test`);
  }
}
