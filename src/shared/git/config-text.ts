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

/** The variables that give git these entries, above those of any file. */
export function gitConfigVariables(entries: [key: string, value: string][]): Record<string, string> {
  const variables = entries.flatMap(([key, value], index) => [
    [`GIT_CONFIG_KEY_${index}`, key],
    [`GIT_CONFIG_VALUE_${index}`, value],
  ]);
  return entries.length > 0 ? { ...Object.fromEntries(variables), GIT_CONFIG_COUNT: String(entries.length) } : {};
}

function quoted(text: string): string {
  return `"${text.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;
}
