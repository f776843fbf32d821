import type { Skill } from '../../link/guest-plan.ts';
import { findProgram } from '../../shared/run.ts';

const CONVERTERS = {
  md2pdf: 'a PDF',
  md2doc: 'a Word document',
  md2html: 'an HTML page',
  md2email: 'HTML for an email',
};

/** A skill for each of synthkit's commands that this sandbox has. */
export function synthkitSkills(searchPath: string | undefined): Skill[] {
  return Object.entries(CONVERTERS)
    .filter(([name]) => findProgram(name, searchPath))
    .map(([name, result]) => ({
      name,
      description: `Convert a Markdown file to ${result}`,
      body: `Run \`${name} FILE\` on the Markdown file that the user named, or else on the one that you last wrote. Say where the result is.\n`,
    }));
}
