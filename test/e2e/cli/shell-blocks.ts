// Reads the commands that a page of the manual shows, with their output.

export interface Step {
  command: string;
  /** The lines that the page shows below the command. */
  output: string[];
}

/** In a `console` block a command follows `$ `. In any other block, each line is a command. */
export function stepsOf(markdown: string): Step[] {
  const steps: Step[] = [];
  for (const [, indent, language, body] of markdown.matchAll(/^( *)```(\w*)\n(.*?)^ *```/gms))
    for (const line of body.split('\n').map((it) => it.slice(indent.length))) {
      if (!line.trim()) continue;
      if (language !== 'console') steps.push({ command: line.replace(/ {2,}# .*/, ''), output: [] });
      else if (line.startsWith('$ ')) steps.push({ command: line.slice(2), output: [] });
      else steps.at(-1).output.push(line);
    }
  return steps;
}

/** The lines that are not on the screen, whole and in order. `…` stands for any text. */
export function missingLines(output: string[], screen: string): string[] {
  let rest = screen.split('\n').map((line) => line.trimEnd());
  return output.filter((line) => {
    const parts = line.split(/ ?… ?/).map((part) => part.replace(/[^\w\s]/g, '\\$&'));
    const pattern = new RegExp(`^${parts.join('.*')}$`);
    const index = rest.findIndex((it) => pattern.test(it));
    if (index >= 0 && line !== '…') rest = rest.slice(index + 1);
    return index < 0;
  });
}
