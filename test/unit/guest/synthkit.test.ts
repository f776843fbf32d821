import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { writeSkills } from '../../../src/agents/common/instructions.ts';
import { synthkitSkills } from '../../../src/guest/project-setup/synthkit.ts';

test('a converter has a skill only while it is installed', () => {
  const bin = mkdtempSync(join(tmpdir(), 'synthkit-'));
  onTestFinished(() => rmSync(bin, { recursive: true }));
  const folder = join(bin, 'skills');
  const launch = () => {
    writeSkills(folder, synthkitSkills(bin));
    return readdirSync(folder).sort();
  };
  for (const name of ['md2pdf', 'md2doc', 'md2html', 'md2email']) writeFileSync(join(bin, name), '', { mode: 0o755 });
  expect(launch()).toEqual(['md2doc', 'md2email', 'md2html', 'md2pdf']);
  expect(readFileSync(join(folder, 'md2pdf/SKILL.md'), 'utf8')).toMatch(/^---\nname: md2pdf\n.*a PDF.*`md2pdf FILE`/s);

  rmSync(join(bin, 'md2doc'));
  expect(launch()).toEqual(['md2email', 'md2html', 'md2pdf']);
});
