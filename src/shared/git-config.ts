/** A git config file that holds exactly these entries. */
export function gitConfigText(entries: [key: string, value: string][]): string {
  return entries
    .map(([key, value]) => {
      const [section, ...rest] = key.split('.');
      const name = rest.pop();
      const heading = rest.length > 0 ? `${section} ${quoted(rest.join('.'))}` : section;
      return `[${heading}]\n\t${name} = ${quoted(value)}\n`;
    })
    .join('');
}

function quoted(text: string): string {
  return `"${text.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;
}
